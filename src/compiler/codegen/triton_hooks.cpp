// Copies a kernel of the library, and fills its hooks with the nest's loads and stores.
#include <fmt/format.h>

#include "compiler/codegen/triton_descriptors.hpp"
#include "compiler/codegen/triton_loops.hpp"
#include "compiler/codegen/triton_values.hpp"
#include "compiler/passes/rewrites.hpp"
#include "compiler/schedule/access.hpp"

namespace precast::compiler {
namespace {

// The name of a role's size in the library's files. Its block is `BLOCK_` and that name.
std::string size_name(Role role, Nest::Kind kind) {
  switch (role) {
    case Role::row: return "M";
    case Role::column: return "N";
    case Role::reduced: return "K";
    case Role::second: return kind == Nest::Kind::attention ? "WIDTH" : "TAPS";
    case Role::batch: break;
  }
  return "BATCHES";
}

// The variable of the library's file that holds a role's positions where a hook stands.
struct Use {
  Role role;
  const char* variable;
  std::optional<size_t> dimension{};
  int64_t step = 1;
};

// A hook that defines the variable of its own name as one operand of the nest's combination.
struct LoadHook {
  size_t operand;
  std::vector<Use> uses;
  bool needs_zeros = true;  // in the lanes that are past the end
};

const std::map<std::string, LoadHook>& load_hooks() {
  constexpr Use row{Role::row, "row", 0};
  constexpr Use column{Role::column, "column", 1};
  constexpr Use left_k{Role::reduced, "left_k", 1};
  constexpr Use right_k{Role::reduced, "right_k", 0};
  constexpr Use tap{Role::second, "tap"};
  constexpr Use lane{Role::second, "lane", 1};
  static const std::map<std::string, LoadHook> hooks{
      {"left", {0, {row, left_k, tap}}},
      {"right", {1, {right_k, column, tap}}},
      {"query", {0, {row, lane}}},
      {"key", {1, {right_k, lane}}},
      {"value", {2, {right_k, column}}},
      {"scale", {3, {}, false}},
      {"bias", {4, {row, left_k}, false}},
      {"keys", {0, {{Role::reduced, "position", 0}}, false}},
      {"own_keys", {0, {{Role::reduced, "order", 0}}, false}},
  };
  return hooks;
}

class HookWriter {
 public:
  HookWriter(Source& source, const Library& library)
      : source_(source),
        library_(library),
        tiled_(source.tiled()),
        is_sort_(tiled_.nest.kind == Nest::Kind::sort),
        values_(source, bit_of(Role::batch) | bit_of(Role::row) | bit_of(Role::column)),
        combination_(tiled_.nest.combination()) {
    values_.set_rank(is_sort_ ? 1 : 2);
  }

  void write() {
    const std::string kernel = is_sort_ ? tiled_.form : combination_->function;
    library_.reserve_names(kernel, source_);
    define_constants();
    const auto* attention =
        source_.graph().nodes[tiled_.nest.lead].as<messages::graph::Attention>();
    const std::map<std::string, bool> flags{
        {"HAS_BIAS", combination_->operands.size() == 5},
        {"IS_CAUSAL", attention != nullptr && attention->is_causal},
        {"BIAS_REPLACES", attention != nullptr && attention->bias_replaces},
        {"ALLOWS_NO_KEYS", attention != nullptr && !attention->is_plain_softmax},
        {"HAS_TAIL", tiled_.has_tail(Role::reduced)},
        {"SCALES_FIRST", attention != nullptr && !can_scale_last()},
        {"SKIPS_TAPS", tap_guard() != nullptr},
        {"SWAPS_OPERANDS", tiled_.swaps_operands},
        {"HAS_ROWS_LAST", tiled_.has_rows_last}};
    library_.copy_body(kernel, flags, [&](const std::string& hook) { write_hook(hook); }, source_);
  }

 private:
  // The peak of a chunk is stored, so it must have been scaled.
  [[nodiscard]] bool can_scale_last() const {
    const Node& lead = source_.graph().nodes[tiled_.nest.lead];
    return has_plain_scale(lead) && lead.as<messages::graph::Attention>()->key_chunk == 0;
  }

  // Says whether the tile's phase of a transposed convolution uses a tap. It may be null.
  const Value* tap_guard() {
    constexpr int64_t most_taps = 30;  // each is a bit of an i32
    if (tiled_.nest.kind != Nest::Kind::convolution ||
        tiled_.size(Role::second).constant().value_or(INT64_MAX) > most_taps)
      return nullptr;
    const Value& weight = *combination_->operands[1];
    if (weight.function != "where" || weight.node != tiled_.nest.lead) return nullptr;
    const Roles roles = values_.roles_of(weight.operands[0]);
    return (roles & ~bit_of(Role::second)) == bit_of(Role::batch) ? weight.operands[0] : nullptr;
  }

  [[nodiscard]] bool rounds_to_tf32() const {
    return source_.target().has_tf32 && source_.target().allows_tf32 &&
           combination_->operands[0]->type->bytes == 4;
  }

  void define_constants() {
    const Nest::Kind kind = tiled_.nest.kind;
    for (const Role role : {Role::batch, Role::row, Role::column, Role::reduced, Role::second}) {
      if (role == Role::batch && kind != Nest::Kind::convolution) continue;
      if ((role == Role::row && is_sort_) ||
          (role == Role::second && (is_sort_ || kind == Nest::Kind::matmul)))
        continue;
      const std::string name = size_name(role, kind);
      const Index& size = tiled_.size(role);
      source_.reserve(name);
      source_.line(fmt::format("{}{} = {}", name, size.constant() ? ": tl.constexpr" : "",
                               source_.size(size)));
      if (name != "TAPS" && role != Role::batch && (role == Role::reduced || !is_sort_))
        source_.line(fmt::format("BLOCK_{}: tl.constexpr = {}", name, tiled_.block(role)));
    }
    if (is_sort_) return;
    // Three TF32 products together are as exact as one in fp32.
    const bool has_tf32 = source_.target().has_tf32 && combination_->operands[0]->type->bytes == 4;
    const char* precision = rounds_to_tf32() ? "tf32" : has_tf32 ? "tf32x3" : "ieee";
    source_.line(fmt::format(R"(PRECISION: tl.constexpr = "{}")", precision));
  }

  // Returns the roles that the tile spans.
  Roles bind(const std::vector<Use>& uses) {
    values_.bind(Role::batch, {"batch"});
    Roles roles = 0;
    for (const auto& [role, variable, dimension, step] : uses) {
      const bool is_masked = dimension && tiled_.has_tail(role);
      values_.bind(
          role,
          {fmt::format("{}{}", variable, tiled_.has_wide_loops && dimension ? ".to(tl.int64)" : ""),
           dimension,
           is_masked ? fmt::format("{} < {}", variable, size_name(role, tiled_.nest.kind)) : "",
           step});
      roles |= bit_of(role);
    }
    return roles;
  }

  void write_hook(const std::string& name) {
    if (name == "tile") return begin_programs(source_);
    if (name == "store") return write_stores();
    values_.in_scope([&] {
      if (name == "is_used") bind({{Role::second, "each"}});
      source_.line(name + " = " + (name == "is_used" ? values_.tensor(tap_guard()) : load(name)));
    });
  }

  std::string load(const std::string& name) {
    const LoadHook& hook = load_hooks().at(name);
    const Roles roles = bind(hook.uses);
    const Value* operand = combination_->operands.at(hook.operand);
    if (!hook.needs_zeros) return values_.tensor(operand);
    if (name == "right" && tiled_.counts_steps) {
      values_.bind(Role::second, {source_.let("step", "start // BLOCK_K")});
      values_.bind(Role::reduced, {source_.let("term", "tl.arange(0, BLOCK_K)[:, None]"), 0});
      return values_.filled(tiled_.right_operand_in_steps(tiled_.block(Role::reduced)), roles,
                            roles, "0");
    }
    // Tensor cores read TF32 from shared memory only along the sum. Computing on the left operand
    // makes Triton pass it in registers, which works for any layout.
    if (name == "left" && rounds_to_tf32() && operand->kind == Value::Kind::load &&
        moves_along(tiled_.nest, operand->index, Role::row, Role::reduced))
      return "round_to_tf32(" + values_.filled(operand, roles, roles, "0") + ")";
    const std::optional<std::string> described = describe(name, *operand);
    return described ? *described : values_.filled(operand, roles, roles, "0");
  }

  // A descriptor serves only a tile that goes straight from shared memory to the tensor cores. With
  // Triton 3.6, one that passed through registers gave wrong results on an H200.
  std::optional<std::string> describe(const std::string& name, const Value& operand) {
    const TileSide summed{Role::reduced, "start"};
    const std::map<std::string, std::array<TileSide, 2>> sides{
        {"left", {{{Role::row, "top"}, summed}}},
        {"right", {{summed, {Role::column, "first"}}}},
        {"key", {{summed, {Role::second, "0"}}}},
        {"value", {{summed, {Role::column, "0"}}}}};
    const bool is_matmul = tiled_.nest.kind == Nest::Kind::matmul;
    const bool is_direct = operand.type->bytes == 2 ||
                           (is_matmul && rounds_to_tf32() &&
                            step_along(operand.index, static_cast<size_t>(Role::reduced)) == 1);
    // Smaller tiles of keys are faster without one.
    const bool is_small =
        tiled_.nest.kind == Nest::Kind::attention &&
        tiled_.block(Role::reduced) * tiled_.block(Role::second) < Chip(source_.target()).capacity;
    if (!is_direct || is_small || tiled_.swaps_operands ||
        tiled_.nest.kind == Nest::Kind::convolution || !sides.contains(name))
      return std::nullopt;
    return load_by_descriptor(source_, operand, sides.at(name),
                              [&](const Atom& atom) { return values_.atom(atom); });
  }

  [[nodiscard]] size_t dimension_of(Role role) const {
    return (role == Role::row) == tiled_.has_rows_last ? 1 : 0;
  }

  void bind_results(int64_t group) {
    if (is_sort_) {
      bind({{Role::column, "column", 0}});
      return;
    }
    const auto step = [&](Role role) { return role == tiled_.grouped_role ? group : 1; };
    bind({{Role::row, "row", dimension_of(Role::row), step(Role::row)},
          {Role::column, "column", dimension_of(Role::column), step(Role::column)}});
  }

  void store_some(bool is_per_group) {
    std::vector<const Store*> stores;
    for (const Store& store : tiled_.nest.stores) {
      if (store.is_per_group == is_per_group) stores.push_back(&store);
    }
    values_.store(stores);
  }

  // Returns the name of a tile with one result for each group. The reduction's value is defined as
  // that result, repeated for each of its terms.
  std::string reduce_groups(const Value& reduction) {
    const Role role = tiled_.grouped_role;
    const Roles whole = bit_of(Role::row) | bit_of(Role::column);
    const size_t dimension = dimension_of(role);
    const bool is_one_group = tiled_.group == tiled_.block(role);
    std::string terms = values_.filled(reduction.operands[0], whole,
                                       is_one_group ? bit_of(role) : 0, identity_text(reduction));
    std::vector<int64_t> extents{tiled_.block(Role::row), tiled_.block(Role::column)};
    if (tiled_.has_rows_last) std::ranges::reverse(extents);
    extents[dimension] /= tiled_.group;
    extents.insert(extents.begin() + static_cast<ptrdiff_t>(dimension) + 1, tiled_.group);
    const std::string grouped = fmt::format("({})", fmt::join(extents, ", "));
    if (!is_one_group) terms = fmt::format("tl.reshape({}, {})", terms, grouped);
    std::string name = source_.let(
        source_.stem_of(reduction),
        reduce_tile(source_, reduction, terms, dimension + (is_one_group ? 0 : 1), is_one_group));
    values_.define(&reduction,
                   is_one_group ? fmt::format("tl.broadcast_to({}, {})", name, values_.shape(whole))
                                : fmt::format("tl.expand_dims({}, {}).broadcast_to{}.reshape{}",
                                              name, dimension + 1, grouped, values_.shape(whole)));
    return name;
  }

  void write_stores() {
    std::vector<std::pair<const Value*, std::string>> reductions;
    values_.in_scope([&] {
      bind_results(1);
      values_.set_domain(tiled_.nest.domain);
      values_.define(combination_, is_sort_ ? "order" : "total");
      for (const Value* value : tiled_.nest.values()) {
        if (value->kind != Value::Kind::combine || value == combination_) continue;
        if (tiled_.nest.kind == Nest::Kind::attention) {
          values_.define(value, value->function);  // the kernel's own `peak` or `mass`
        } else {
          reductions.emplace_back(value, reduce_groups(*value));
        }
      }
      store_some(false);
    });
    if (std::ranges::none_of(tiled_.nest.stores, &Store::is_per_group)) return;
    // From here on, each group is represented by its first position.
    const Role role = tiled_.grouped_role;
    source_.line(fmt::format("{} + {} * tl.arange(0, {})[{}]",
                             role == Role::row ? "row = top" : "column = first", tiled_.group,
                             tiled_.block(role) / tiled_.group,
                             dimension_of(role) == 0 ? ":, None" : "None, :"));
    values_.in_scope([&] {
      bind_results(tiled_.group);
      for (const auto& [value, name] : reductions) values_.define(value, name);
      store_some(true);
    });
  }

  Source& source_;
  const Library& library_;
  const Tiled& tiled_;
  bool is_sort_;
  TritonValues values_;
  const Value* combination_;
};

}  // namespace

void write_from_library(Source& source, const Library& library) {
  HookWriter(source, library).write();
}

}  // namespace precast::compiler
