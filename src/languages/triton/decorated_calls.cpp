#include "languages/triton/decorated_calls.hpp"

#include <fmt/format.h>

#include "expr/reasoning.hpp"
#include "languages/triton/compilation.hpp"
#include "languages/triton/compile_error.hpp"
#include "languages/triton/parameter_rules.hpp"

namespace precast::languages::triton {
namespace {

using expr::Op;

using messages::triton::DecoratorPath;

class DeclaredTritonKernel : public TritonKernel {
 public:
  DeclaredTritonKernel(const DeclaredKernel& declared, messages::Constants options,
                       std::array<Expr, 3> grid)
      : TritonKernel({encode_reference(declared.spec->source),
                      encode_target(*declared.target),
                      {},
                      std::move(options)},
                     declared.description.result<Description>().parameters, std::move(grid),
                     *declared.target),
        description_(declared.description.result<Description>()) {}

  [[nodiscard]] messages::Problem explain(messages::Problem problem) const override {
    return explain_for_kernel(std::move(problem), description_.name, description_.place);
  }

 private:
  const Description& description_;
};

// A call with some of the decorators applied, and the conditions that lead to it.
struct Path {
  Call call;
  Exprs conditions;
};

class CallMaker {
 public:
  CallMaker(const DeclaredKernel& kernel, Diagnostics& warnings)
      : kernel_(kernel),
        spec_(*kernel.spec),
        description_(kernel.description.result<Description>()),
        warnings_(warnings) {}

  std::vector<GuardedCall> make(const Call& call, std::span<const DecoratorPath> paths) {
    for (const DecoratorPath& path : paths) follow(call, path);
    if (calls_.empty()) path_errors_.throw_if_failed();
    return std::move(calls_);
  }

 private:
  [[nodiscard]] Expr read(const std::string& text, const expr::Scope& scope) const {
    return expr::resolve(expr::parse(Text::standalone(spec_.source.text(), text)), scope);
  }

  [[nodiscard]] Exprs known_on(const Path& path) const {
    Exprs known = declared_conditions(*kernel_.entry->kernel, spec_, path.call.scope, false);
    known.insert(known.end(), path.conditions.begin(), path.conditions.end());
    return known;
  }

  void follow(const Call& call, const DecoratorPath& decorator_path) {
    Path start{call, {}};
    for (const std::string& text : decorator_path.conditions) {
      start.conditions.push_back(expr::truth(read(text, call.scope)));
    }
    if (decorator_path.is_pruned || !expr::can_hold(known_on(start))) return;
    if (decorator_path.problem) {
      // If Python raises on this path, the JIT would not launch the kernel either.
      const Error error = error_from_worker(*decorator_path.problem, kernel_.failure_context());
      if (decorator_path.problem->kind == messages::ProblemKind::refused) throw Error(error);
      path_errors_.add(error);
      return;
    }
    std::vector<Path> paths{std::move(start)};
    for (const auto& [name, value] : decorator_path.values) {
      std::vector<Path> next;
      for (const Path& path : paths) set_value(path, name, value, next);
      paths = std::move(next);
    }
    for (Path& path : paths) finish(std::move(path), decorator_path);
  }

  void set_value(Path path, const std::string& name, const messages::triton::DecoratorValue& value,
                 std::vector<Path>& next) {
    const KernelParameter* parameter = find_parameter(description_, name);
    if (parameter == nullptr && path.call.options.contains(name)) {
      // Options do not change results, so the manifest's value wins.
      next.push_back(std::move(path));
      return;
    }
    if (const auto* fixed = std::get_if<messages::ConstantArgument>(&value))
      return set_constant(std::move(path), name, fixed->constant, next);

    const Expr computed =
        read(std::get<messages::triton::ComputedValue>(value).expression, path.call.scope);
    if (parameter != nullptr && !parameter->is_constexpr) {
      path.call.arguments[name] =
          argument_for(computed, kernel_.entry->program, spec_.name.location);
      next.push_back(std::move(path));
      return;
    }
    for (const Expr& choice : choices_for(computed, name, path)) {
      Path branch = path;
      branch.conditions.push_back(Expr::make(Op::equal, {computed, choice}));
      set_constant(std::move(branch), name, encode_constant(choice.value()), next);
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
          spec_.name.location,
          fmt::format("a heuristic sets the constant `{}` to `{}`, which has more than {} values",
                      name, computed.text(), most_values),
          fmt::format("bound it, as in requires = \"{0} <= 8192\", or list `{0}` in `specialize`",
                      operand));
    }
    Exprs choices;
    for (const int64_t value : *values) choices.push_back(Expr::integer(value));
    return choices;
  }

  void set_constant(Path path, const std::string& name, const messages::Constant& constant,
                    std::vector<Path>& next) {
    const KernelParameter* parameter = find_parameter(description_, name);
    const std::optional<expr::Value> value = value_of_constant(constant);
    const auto given = path.call.arguments.find(name);
    if (parameter == nullptr) {
      path.call.options[name] = constant;
    } else if (given != path.call.arguments.end() &&
               given->second.kind == CallArgument::Kind::constant) {
      // The kernel relies on its heuristic. So a constant in the manifest can rule out paths, but
      // cannot override the heuristic.
      if (!are_equal(given->second.constant, constant)) {
        path_errors_.add(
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

  static bool are_equal(const messages::Constant& a, const messages::Constant& b) {
    const auto left = value_of_constant(a);
    const auto right = value_of_constant(b);
    if (!left || !right) return a == b;
    return Expr::make(Op::equal, {Expr::literal(*left), Expr::literal(*right)}).is(true);
  }

  // As in the JIT, a number is compiled in only if its parameter is a constexpr.
  [[nodiscard]] CallArgument passed_by_python(const messages::Constant& constant,
                                              const KernelParameter& parameter) const {
    const std::optional<expr::Value> value = value_of_constant(constant);
    if (parameter.is_constexpr || !value || expr::type_of(*value) > expr::Type::real) {
      return {.location = spec_.name.location, .constant = constant};
    }
    return argument_for(Expr::literal(*value), kernel_.entry->program, spec_.name.location);
  }

  // In the JIT, a keyword such as `num_warps` is both the option and any parameter of that name.
  void share_with_option(const KernelParameter& parameter, Call& call) const {
    const std::string& name = parameter.name;
    if (!contains(description_.options, name)) return;
    if (const auto option = call.options.find(name); option != call.options.end()) {
      call.arguments.try_emplace(name, passed_by_python(option->second, parameter));
    } else if (call.arguments.contains(name) &&
               call.arguments[name].kind == CallArgument::Kind::constant) {
      call.options[name] = call.arguments[name].constant;
    }
  }

  void finish(Path path, const DecoratorPath& decorator_path) {
    Call& call = path.call;
    Arguments arguments;
    for (const KernelParameter& parameter : description_.parameters) {
      share_with_option(parameter, call);
      auto given = call.arguments.find(parameter.name);
      if (given == call.arguments.end() && !parameter.default_value) {
        throw wrong_input(spec_.name.location,
                          fmt::format("not every autotune configuration sets `{}`", parameter.name),
                          "add it to `constants`");
      }
      arguments.push_back(
          given != call.arguments.end()
              ? given->second
              : passed_by_python(
                    parameter.default_value.value_or(messages::ConstantArgument{}).constant,
                    parameter));
      CallArgument& argument = arguments.back();
      apply_parameter_rules(argument, parameter, warnings_);
      if (argument.kind == CallArgument::Kind::value)
        call.scope.try_emplace(parameter.name, argument.value);
      if (const auto value = value_of_constant(argument.constant);
          value && argument.kind == CallArgument::Kind::constant) {
        call.scope.try_emplace(parameter.name, Expr::literal(*value));
      }
    }
    Exprs conditions = declared_conditions(*kernel_.entry->kernel, spec_, call.scope, true);
    for (const Expr& condition : path.conditions) {
      if (!condition.is(true) && !contains(conditions, condition)) conditions.push_back(condition);
    }
    if (!expr::can_hold(conditions)) return;

    std::array<Expr, 3> grid = resolve_grid(spec_.grid, call.scope);
    for (size_t i = 0; i < arguments.size(); ++i) {
      set_block_shapes(arguments[i], description_.parameters[i].name, call.scope, decorator_path);
    }
    std::vector<Fill> fills;
    for (const messages::triton::Zeroed& zeroed : decorator_path.zeroed)
      fills.push_back(fill_for(zeroed, call));
    auto kernel =
        std::make_shared<DeclaredTritonKernel>(kernel_, std::move(call.options), std::move(grid));
    calls_.push_back(
        {std::move(conditions), {std::move(kernel), std::move(arguments)}, std::move(fills)});
  }

  static void set_block_shapes(CallArgument& argument, const std::string& name,
                               const expr::Scope& scope, const DecoratorPath& decorator_path) {
    for (size_t i = 0; i < argument.items.size(); ++i) {
      set_block_shapes(argument.items[i], fmt::format("{}[{}]", name, i), scope, decorator_path);
    }
    if (argument.kind != CallArgument::Kind::descriptor) return;
    const auto& set_by_hooks = decorator_path.blocks;
    argument.block = set_by_hooks.contains(name)
                         ? set_by_hooks.at(name)
                         : block_shape_of(*argument.descriptor, scope, true);
    if (argument.block.size() != argument.shape.size()) {
      throw wrong_input(argument.location,
                        fmt::format("the descriptor `{}` has no block shape of rank {}", name,
                                    argument.shape.size()),
                        R"(no pre_hook sets one, so add for example block = "BM, BK")");
    }
  }

  [[nodiscard]] Fill fill_for(const messages::triton::Zeroed& zeroed, const Call& call) const {
    const std::string& name = zeroed.name;
    const std::string& hook = zeroed.hook;
    const CallArgument pointer =
        argument_for(read(zeroed.expression, call.scope), kernel_.entry->program, {});
    if (pointer.type.is_const) {
      throw wrong_input(
          spec_.name.location,
          fmt::format("the pre_hook `{}` zeroes `{}`, which is declared `*const`", hook, name),
          "remove `const`");
    }
    const auto* size = find_named(spec_.sizes, name);
    if (size == nullptr) size = find_named(spec_.sizes, pointer.value.text());
    if (size == nullptr) {
      throw wrong_input(
          spec_.name.location,
          fmt::format("the pre_hook `{}` zeroes `{}`, whose size is not known", hook, name),
          fmt::format("give its number of elements, as in sizes = {{ {} = \"M * N\" }}", name));
    }
    return {pointer.value, Expr::make(Op::multiply, {expr::resolve_integer(size->value, call.scope),
                                                     Expr::integer(pointer.type.element->bytes)})};
  }

  const DeclaredKernel& kernel_;
  const manifest::VariantSpec& spec_;
  const Description& description_;
  Diagnostics& warnings_;
  Diagnostics path_errors_;  // reported only if no path is left
  std::vector<GuardedCall> calls_;
};

}  // namespace

std::vector<Configurations> list_configurations(const DeclaredKernel& kernel, size_t case_index) {
  static const std::vector<DecoratorPath> undecorated(1);
  const Description& description = kernel.description.result<Description>();
  const std::vector<DecoratorPath>& paths =
      description.paths ? description.paths->at(case_index) : undecorated;
  std::vector<Configurations> regions;
  for (auto first = paths.begin(); first != paths.end();) {
    const auto end = std::find_if(first, paths.end(), [&](const DecoratorPath& path) {
      return path.region != first->region || path.candidate != first->candidate;
    });
    if (first == paths.begin() || std::prev(first)->region != first->region) regions.emplace_back();
    regions.back().emplace_back(
        [&kernel, case_index, own = std::span(first, end)](Diagnostics& warnings) {
          return CallMaker(kernel, warnings).make(kernel.calls[case_index], own);
        });
    first = end;
  }
  return regions;
}

}  // namespace precast::languages::triton
