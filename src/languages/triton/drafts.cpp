#include "languages/triton/drafts.hpp"

#include <fmt/format.h>

#include "expr/reasoning.hpp"
#include "languages/triton/parameter_rules.hpp"

namespace precast::frontend::triton {
namespace {

using expr::Op;

const Json& member_or_empty(const Json& object, const char* key) {
  static const Json empty = Json::object();
  return object.contains(key) ? object[key] : empty;
}

// A call on its way through the decorators.
struct Path {
  Call call;
  Exprs conditions;
};

class Drafter {
 public:
  Drafter(const DraftContext& context, Diagnostics& warnings)
      : context_(context), recipe_(*context.recipe), warnings_(warnings) {}

  std::vector<Draft> draft(const Call& call, const Candidate& candidate) {
    for (const Json* outcome : candidate) follow(call, *outcome);
    if (drafts_.empty()) obstacles_.throw_if_failed();
    return std::move(drafts_);
  }

 private:
  [[nodiscard]] Expr read(const Json& text, const expr::Scope& scope) const {
    return expr::resolve(expr::parse(Text::standalone(recipe_.source.text(), text)), scope);
  }

  [[nodiscard]] Exprs known_on(const Path& path) const {
    Exprs known = declared_conditions(*context_.entry->kernel, recipe_, path.call.scope, false);
    known.insert(known.end(), path.conditions.begin(), path.conditions.end());
    return known;
  }

  void follow(const Call& call, const Json& outcome) {
    Path start{call, {}};
    for (const Json& text : member_or_empty(outcome, "conditions")) {
      start.conditions.push_back(expr::truth(read(text, call.scope)));
    }
    if (outcome.contains("is_pruned") || !expr::can_hold(known_on(start))) return;
    if (outcome.contains("error")) {
      // A path on which Python raises is one that the JIT would not launch either.
      const Error error = error_from_worker(outcome["error"], context_.failure);
      if (outcome["error"].at("kind") == "refused") throw Error(error);
      obstacles_.add(error);
      return;
    }
    std::vector<Path> paths{std::move(start)};
    for (const auto& [name, value] : member_or_empty(outcome, "values").items()) {
      std::vector<Path> next;
      for (const Path& path : paths) set_value(path, name, value, next);
      paths = std::move(next);
    }
    for (Path& path : paths) finish(std::move(path), outcome);
  }

  void set_value(Path path, const std::string& name, const Json& value, std::vector<Path>& next) {
    const KernelParameter* parameter = context_.description->find(name);
    if (parameter == nullptr && path.call.options.contains(name)) {
      next.push_back(std::move(path));  // options leave results alone, so the manifest's win
      return;
    }
    if (value.contains("constant"))
      return set_constant(std::move(path), name, value["constant"], next);

    const Expr computed = read(value.at("expression"), path.call.scope);
    if (parameter != nullptr && !parameter->is_constexpr) {
      path.call.arguments[name] =
          actual_of(computed, context_.entry->program, recipe_.name.location);
      next.push_back(std::move(path));
      return;
    }
    for (const Expr& choice : choices_for(computed, name, path)) {
      Path branch = path;
      branch.conditions.push_back(Expr::make(Op::equal, {computed, choice}));
      set_constant(std::move(branch), name, constant_json(choice.value()), next);
    }
  }

  [[nodiscard]] Exprs choices_for(const Expr& computed, const std::string& name,
                                  const Path& path) const {
    constexpr size_t most_values = 20;
    if (computed.is_literal()) return {computed};
    if (const auto fixed = path.call.scope.find(name);
        fixed != path.call.scope.end() && fixed->second.is_literal()) {
      return {fixed->second};
    }
    const auto values = computed.type() == expr::Type::integer
                            ? expr::possible_values(computed, known_on(path), most_values)
                            : std::nullopt;
    if (!values) {
      const std::string operand = expr::variables_in(computed).front().name;
      throw wrong_input(
          recipe_.name.location,
          fmt::format("a heuristic sets the constant `{}` to `{}`, which has more than {} values",
                      name, computed.text(), most_values),
          fmt::format("bound it, as in requires = \"{0} <= 8192\", or list `{0}` in `specialize`",
                      operand));
    }
    Exprs choices;
    for (const int64_t value : *values) choices.push_back(Expr::integer(value));
    return choices;
  }

  void set_constant(Path path, const std::string& name, const Json& constant,
                    std::vector<Path>& next) {
    const KernelParameter* parameter = context_.description->find(name);
    const std::optional<expr::Value> value = value_of_constant(constant);
    const auto given = path.call.arguments.find(name);
    if (parameter == nullptr) {
      path.call.options[name] = constant;
    } else if (given != path.call.arguments.end() &&
               given->second.kind == CallArgument::Kind::constant) {
      // The kernel counts on its heuristic, so the manifest can narrow it but not overrule it.
      if (!are_equal(given->second.constant, constant)) {
        obstacles_.add(
            wrong_input(given->second.location,
                        fmt::format("`{}` is {} here, but the kernel's heuristic makes it {}", name,
                                    constant_text(given->second.constant), constant_text(constant)),
                        "remove it from the manifest"));
        return;
      }
    } else {
      path.call.arguments[name] = passed_by_python(constant, *parameter);
    }
    if (value && parameter != nullptr) path.call.scope.try_emplace(name, Expr::literal(*value));
    next.push_back(std::move(path));
  }

  static bool are_equal(const Json& a, const Json& b) {
    const auto left = value_of_constant(a);
    const auto right = value_of_constant(b);
    if (!left || !right) return a == b;
    return Expr::make(Op::equal, {Expr::literal(*left), Expr::literal(*right)}).is(true);
  }

  // As in the JIT, a number is compiled in only if its parameter is a constexpr.
  [[nodiscard]] CallArgument passed_by_python(const Json& constant,
                                              const KernelParameter& parameter) const {
    const std::optional<expr::Value> value = value_of_constant(constant);
    if (parameter.is_constexpr || !value || expr::type_of(*value) > expr::Type::real) {
      return {.location = recipe_.name.location, .constant = constant};
    }
    return actual_of(Expr::literal(*value), context_.entry->program, recipe_.name.location);
  }

  // In the JIT, a keyword such as `num_warps` is both the option and any parameter of that name.
  void share_with_option(const KernelParameter& parameter, Call& call) const {
    const std::string& name = parameter.name;
    if (!contains(context_.description->options, name)) return;
    if (const auto option = call.options.find(name); option != call.options.end()) {
      call.arguments.try_emplace(name, passed_by_python(option->second, parameter));
    } else if (call.arguments.contains(name) &&
               call.arguments[name].kind == CallArgument::Kind::constant) {
      call.options[name] = call.arguments[name].constant;
    }
  }

  void finish(Path path, const Json& outcome) {
    Call& call = path.call;
    Draft draft;
    for (const KernelParameter& parameter : context_.description->parameters) {
      share_with_option(parameter, call);
      auto given = call.arguments.find(parameter.name);
      if (given == call.arguments.end() && !parameter.default_value) {
        throw wrong_input(recipe_.name.location,
                          fmt::format("not every autotune configuration sets `{}`", parameter.name),
                          "add it to `constants`");
      }
      draft.arguments.push_back(
          given != call.arguments.end()
              ? given->second
              : passed_by_python(parameter.default_value.value_or(Json()), parameter));
      CallArgument& actual = draft.arguments.back();
      apply_parameter_rules(actual, parameter, warnings_);
      if (actual.kind == CallArgument::Kind::value)
        call.scope.try_emplace(parameter.name, actual.value);
      if (const auto value = value_of_constant(actual.constant);
          value && actual.kind == CallArgument::Kind::constant) {
        call.scope.try_emplace(parameter.name, Expr::literal(*value));
      }
    }
    draft.conditions = declared_conditions(*context_.entry->kernel, recipe_, call.scope, true);
    for (const Expr& condition : path.conditions) {
      if (!condition.is(true) && !contains(draft.conditions, condition))
        draft.conditions.push_back(condition);
    }
    if (!expr::can_hold(draft.conditions)) return;

    draft.grid = resolve_grid(recipe_.grid, call.scope);
    for (size_t i = 0; i < draft.arguments.size(); ++i) {
      settle_blocks(draft.arguments[i], context_.description->parameters[i].name, call.scope,
                    outcome);
    }
    for (const Json& zeroed : member_or_empty(outcome, "zeroed"))
      draft.fills.push_back(fill_for(zeroed, call));
    draft.options = std::move(call.options);
    drafts_.push_back(std::move(draft));
  }

  static void settle_blocks(CallArgument& actual, const std::string& name, const expr::Scope& scope,
                            const Json& outcome) {
    for (size_t i = 0; i < actual.items.size(); ++i) {
      settle_blocks(actual.items[i], fmt::format("{}[{}]", name, i), scope, outcome);
    }
    if (actual.kind != CallArgument::Kind::descriptor) return;
    const Json& set_by_hooks = member_or_empty(outcome, "blocks");
    actual.block = set_by_hooks.contains(name) ? set_by_hooks[name].get<std::vector<int64_t>>()
                                               : block_shape_of(*actual.descriptor, scope, true);
    if (actual.block.size() != actual.shape.size()) {
      throw wrong_input(actual.location,
                        fmt::format("the descriptor `{}` has no block shape of rank {}", name,
                                    actual.shape.size()),
                        R"(no pre_hook sets one, so add for example block = "BM, BK")");
    }
  }

  [[nodiscard]] Fill fill_for(const Json& zeroed, const Call& call) const {
    const std::string name = zeroed.at("name");
    const std::string hook = zeroed.at("hook");
    const CallArgument pointer =
        actual_of(read(zeroed.at("expression"), call.scope), context_.entry->program, {});
    if (pointer.type.is_const) {
      throw wrong_input(
          recipe_.name.location,
          fmt::format("the pre_hook `{}` zeroes `{}`, which is declared `*const`", hook, name),
          "remove `const`");
    }
    const auto* size = find_named(recipe_.sizes, name);
    if (size == nullptr) size = find_named(recipe_.sizes, pointer.value.text());
    if (size == nullptr) {
      throw wrong_input(
          recipe_.name.location,
          fmt::format("the pre_hook `{}` zeroes `{}`, whose size is not known", hook, name),
          fmt::format("give its number of elements, as in sizes = {{ {} = \"M * N\" }}", name));
    }
    return {pointer.value, Expr::make(Op::multiply, {expr::resolve_integer(size->value, call.scope),
                                                     Expr::integer(pointer.type.element->bytes)})};
  }

  const DraftContext& context_;
  const manifest::VariantSpec& recipe_;
  Diagnostics& warnings_;
  Diagnostics obstacles_;  // errors only if no path is left
  std::vector<Draft> drafts_;
};

}  // namespace

std::vector<std::vector<Candidate>> group_candidates(const Json& outcomes) {
  std::vector<std::vector<Candidate>> regions;
  const Json* previous = nullptr;
  for (const Json& outcome : outcomes) {
    const auto differs = [&](const char* key) {
      return previous == nullptr ||
             member_or_empty(*previous, key) != member_or_empty(outcome, key);
    };
    if (differs("region")) regions.emplace_back();
    if (differs("region") || differs("candidate")) regions.back().emplace_back();
    regions.back().back().push_back(&outcome);
    previous = &outcome;
  }
  return regions;
}

std::vector<Draft> make_drafts(const Call& call, const Candidate& candidate,
                               const DraftContext& context, Diagnostics& warnings) {
  return Drafter(context, warnings).draft(call, candidate);
}

}  // namespace precast::frontend::triton
