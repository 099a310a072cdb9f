#include "compiler/codegen/triton_loops.hpp"

#include <fmt/format.h>

#include "compiler/codegen/triton_values.hpp"
#include "compiler/passes/rewrites.hpp"

namespace precast::compiler {
namespace {

constexpr Roles whole_tile = bit_of(Role::row) | bit_of(Role::reduced);

// Defines the positions along one role's axis, from `start` on, and their mask.
void enter(Source& source, TritonValues& values, Role role, const std::string& start,
           std::optional<size_t> dimension) {
  const Tiled& tiled = source.tiled();
  const std::string name = !dimension ? "lane" : role == Role::row ? "row" : "column";
  std::string text = fmt::format("tl.arange(0, {})", tiled.block(role));
  if (dimension) text += *dimension == 0 ? "[:, None]" : "[None, :]";
  if (tiled.has_wide_loops) text += ".to(tl.int64)";
  // An axis of extent 1 is in no address, but it still gives the tile a dimension.
  if (tiled.size(role) != 1 || tiled.has_tail(role))
    source.line(name + " = " + (start.empty() ? text : start + " + " + text));
  std::string mask;
  if (tiled.has_tail(role)) {
    mask = name + "_inside";
    source.reserve(mask);
    source.line(fmt::format("{} = {} < {}", mask, name, source.size(tiled.size(role))));
  }
  values.bind(role, {name, dimension.value_or(0), mask});
}

std::string start_of(const std::string& block_number, const Tiled& tiled, Role role) {
  if (tiled.block_count(role) == 1) return "";
  return tiled.block(role) == 1 ? block_number
                                : fmt::format("{} * {}", block_number, tiled.block(role));
}

std::vector<const Store*> all_stores(const Nest& nest) {
  std::vector<const Store*> stores;
  for (const Store& store : nest.stores) stores.push_back(&store);
  return stores;
}

Values combinations_in(const Values& values) {
  Values found;
  std::ranges::copy_if(values, std::back_inserter(found),
                       [](const Value* value) { return value->kind == Value::Kind::combine; });
  return found;
}

// How a reduction or a scan joins two values.
struct Combiner {
  std::string identity;
  std::string function;  // a helper from kernels/; empty for addition
};

Combiner combiner_of(const Value& value) {
  const std::string& name = value.function;
  if (name.ends_with("sum")) return {"0", ""};
  if (name.ends_with("prod")) return {"1", "multiply"};
  if (name == "logcumsumexp") return {"float('-inf')", "log_add_exp"};
  const bool is_max = name.ends_with("max");
  const DataType* type = value.operands[0]->type;
  std::string identity = is_max ? "float('-inf')" : "float('inf')";
  if (type->is_integer()) identity = std::to_string(is_max ? type->lowest() : type->highest());
  if (type == data_type("u64") && !is_max) identity = std::to_string(UINT64_MAX);
  if (name.starts_with("arg")) return {identity, is_max ? "first_maximum" : "first_minimum"};
  return {identity, is_max ? "maximum_with_nan" : "minimum_with_nan"};
}

std::string combined(const Combiner& combiner, const std::string& a, const std::string& b) {
  return combiner.function.empty() ? a + " + " + b
                                   : fmt::format("{}({}, {})", combiner.function, a, b);
}

// Writes a kernel whose tile has some rows, and a part of each row or all of it.
class RowWriter {
 public:
  RowWriter(Source& source, Roles combined) : source_(source), values_(source, combined) {
    source.reserve("row_inside column_inside lane_inside");
    if (is_unrolled()) values_.set_rank(1);
    begin_programs(source, [&] {
      if (is_shared()) return enter_part();
      enter(source, values_, Role::row, start_of("tile", tiled(), Role::row),
            is_unrolled() ? std::nullopt : std::optional(1 - along()));
      if (tiled().is_looped) return;
      enter(source_, values_, Role::reduced, "", along());
      note_prologues();
      if (!is_ascend(source_.target())) load_weights();
    });
  }

  void write_reduction() {
    const bool is_looped = tiled().is_looped;
    if (!is_ascend(source_.target()) && !is_looped && !is_shared()) load_for_the_epilogue();
    if (tiled().streams_rows) values_.set_eviction("evict_first");
    // Each pass over the row computes the reductions whose terms are then known.
    for (Values waiting = combinations_in(tiled().nest.values()); !waiting.empty();) {
      Values ready;
      std::ranges::copy_if(waiting, std::back_inserter(ready), [&](const Value* value) {
        return std::ranges::all_of(combinations_in(all_values(value->operands)),
                                   [&](const Value* inner) { return values_.is_defined(inner); });
      });
      if (is_looped) {
        reduce_in_a_loop(ready);
      } else if (is_shared()) {
        for (const Value* value : ready) reduce_together(*value);
      } else {
        for (const Value* value : ready) finish(*value, terms_of(*value));
      }
      std::erase_if(waiting, [&](const Value* value) { return contains(ready, value); });
    }
    std::vector<const Store*> stores = all_stores(tiled().nest);
    if (is_looped) {
      const auto is_per_term = [&](const Store* store) {
        return (values_.roles_of(*store) & bit_of(Role::reduced)) != 0;
      };
      std::vector<const Store*> per_term;
      std::ranges::copy_if(stores, std::back_inserter(per_term), is_per_term);
      std::erase_if(stores, is_per_term);
      for (const Store& store : tiled().nest.stores) values_.hoist(store.value, Role::reduced);
      if (!per_term.empty()) loop([&] { values_.store(per_term); }, true);
    }
    values_.store(stores);
  }

  void write_scan() {
    const Value& scan = *combinations_in(tiled().nest.values()).at(0);
    const Combiner combiner = combiner_of(scan);
    const std::string before =
        source_.let("before", full(bit_of(Role::row), combiner.identity, scan.type));
    loop([&] {
      const std::string terms = terms_of(scan)[0];
      const std::string within =
          combiner.function.empty()
              ? fmt::format("tl.cumsum({}, {})", terms, along())
              : fmt::format("tl.associative_scan({}, {}, {})", terms, along(), combiner.function);
      const std::string result =
          source_.let(source_.stem_of(scan), combined(combiner, before, within));
      values_.define(&scan, result);
      values_.store(all_stores(tiled().nest));
      const int64_t block = tiled().block(Role::reduced);
      source_.line(
          fmt::format("{} = tl.sum(tl.where(column == start + {}, {}, 0), {}, keep_dims=True)",
                      before, block - 1, result, along()));
    });
  }

 private:
  [[nodiscard]] const Tiled& tiled() const { return source_.tiled(); }

  [[nodiscard]] bool is_unrolled() const { return tiled().form == form::unrolled; }
  // The dimension of the tile along which it reduces or scans.
  [[nodiscard]] size_t along() const { return tiled().has_rows_last ? 0 : 1; }

  [[nodiscard]] bool is_shared() const { return tiled().form == form::shared_row; }

  void enter_part() {
    source_.reserve("parts part other slots partial is_late");
    source_.line("parts = " + source_.size(tiled().block_count(Role::reduced)));
    source_.line("part = tile % parts");
    enter(source_, values_, Role::row, "tile // parts", 0);
    enter(source_, values_, Role::reduced, fmt::format("part * {}", tiled().block(Role::reduced)),
          1);
  }

  void reduce_together(const Value& value) {
    const Values all = combinations_in(tiled().nest.values());
    source_.line(fmt::format("slots = {} + (tile // parts * {} + {}) * {}",
                             source_.pointer(tiled().nest.meeting.value_or(0)), all.size(),
                             std::ranges::find(all, &value) - all.begin(), most_row_parts));
    const auto publish = [&](TritonValues& values, const char* part) {
      values.tensor(value.operands[0]);  // so that a later pass does not load it again
      const std::string terms =
          values.filled(value.operands[0], whole_tile, bit_of(Role::reduced), identity_text(value));
      source_.line(fmt::format("publish_part(slots + {}, {})", part,
                               reduce_tile(source_, value, terms, 1, false)));
    };
    const std::string wait =
        fmt::format("partial, is_late = wait_for_parts(slots, parts, {}, {})", identity_text(value),
                    std::max<int64_t>(most_row_parts, int64_t{32} * tiled().warps));
    publish(values_, "part");
    source_.line(wait);
    // The other blocks are not certain to be running, so one that waits too long does their work.
    source_.line("if is_late:");
    source_.indent(1);
    source_.line("for other in range(parts):");
    source_.indent(1);
    TritonValues again = values_.without_role(Role::reduced);
    const std::string lanes = source_.let(
        "other_column",
        fmt::format("other * {0} + tl.arange(0, {0})[None, :]", tiled().block(Role::reduced)));
    again.bind(Role::reduced, {lanes + (tiled().has_wide_loops ? ".to(tl.int64)" : ""), 1,
                               tiled().has_tail(Role::reduced)
                                   ? lanes + " < " + source_.size(tiled().size(Role::reduced))
                                   : ""});
    publish(again, "other");
    source_.indent(-1);
    source_.line("tl.debug_barrier()");
    source_.line(wait);
    source_.indent(-1);
    finish(value, {"partial"});
  }

  // A reduction that is the same for every row is computed once for the whole tile.
  void note_prologues() {
    for (const Value* value : combinations_in(tiled().nest.values())) {
      const auto varies = [&](const Value* each) {
        return (values_.roles_of(each) & bit_of(Role::row)) != 0;
      };
      if (tiled().size(Role::row) != 1 && std::ranges::none_of(value->operands, varies))
        values_.set_roles(value, 0);
    }
  }

  // No kernel writes a model's weights, and each tile of a matrix is read once. A kernel that does
  // not start early has the same order, so that Triton rounds its sums in the same way.
  void load_weights() {
    for (const Value* value : tiled().nest.values()) {
      if (value->kind != Value::Kind::load || !source_.graph().storages[value->storage].weight ||
          !inputs_of(*value).empty())
        continue;
      values_.set_eviction("evict_first");
      values_.tensor(value);
      values_.set_eviction("");
    }
  }

  // A load that came after the sums would add its whole latency to a short kernel.
  void load_for_the_epilogue() {
    for (const Value* value : tiled().nest.values()) {
      if (value->kind == Value::Kind::load && inputs_of(*value).empty() &&
          (values_.roles_of(value) & bit_of(Role::reduced)) == 0)
        values_.tensor(value);
    }
  }

  std::string full(Roles roles, const std::string& literal, const DataType* type) {
    const int64_t width = (roles & bit_of(Role::reduced)) != 0 ? tiled().block(Role::reduced) : 1;
    std::vector<int64_t> shape{tiled().block(Role::row)};
    if (!is_unrolled()) shape.insert(shape.begin() + static_cast<ptrdiff_t>(along()), width);
    return fmt::format("tl.full(({}{}), {}, {})", fmt::join(shape, ", "), is_unrolled() ? "," : "",
                       literal, triton_type(type));
  }

  // The last pass over a cached row runs backward, because the row's end is surest to be there.
  void loop(const std::function<void()>& body, bool is_last = false) {
    const Index& size = tiled().size(Role::reduced);
    const int64_t block = tiled().block(Role::reduced);
    const std::string length = source_.size(size);
    if (is_unrolled()) {
      source_.line(fmt::format("for step in tl.range({}, loop_unroll_factor={}):", length,
                               tiled().unrolled_steps));
    } else if (is_last && tiled().caches_rows) {
      source_.line(fmt::format("for start in range(({} - 1) // {} * {}, -1, -{}):", length, block,
                               block, block));
    } else {
      source_.line(fmt::format("for start in range(0, {}, {}):", length, block));
    }
    source_.indent(1);
    values_.in_scope([&] {
      if (tiled().caches_rows) values_.set_eviction(is_last ? "evict_first" : "evict_last");
      if (is_unrolled()) {
        values_.bind(Role::reduced, {"step"});
      } else {
        enter(source_, values_, Role::reduced, "start", along());
      }
      body();
    });
    source_.indent(-1);
  }

  [[nodiscard]] const DataType* position_type() const {
    return data_type(tiled().has_wide_loops ? "i64" : "i32");
  }

  // An argmax has two tiles: the terms, and their positions.
  Strings terms_of(const Value& value) {
    const auto tile_of = [&](const Value* operand, const std::string& filler) {
      const Roles roles = values_.roles_of(&value) | bit_of(Role::reduced);
      const std::string text = values_.filled(operand, roles, bit_of(Role::reduced), filler);
      return is_identifier(text) ? text : source_.let("terms", text);
    };
    Strings tiles{tile_of(value.operands[0], combiner_of(value).identity)};
    if (value.operands.size() > 1) {
      tiles.push_back(tile_of(cast_value(value.operands[1], position_type()),
                              std::to_string(position_type()->highest())));
    }
    return tiles;
  }

  // Whether it is an argmax or an argmin whose positions grow in the loop, so that a tie needs no
  // test.
  [[nodiscard]] bool comes_in_order(const Value& reduction) const {
    return reduction.operands.size() > 1 && !is_ascend(source_.target()) &&
           reduction.operands[1] ==
               index_value(tiled().nest.variable(static_cast<size_t>(Role::reduced)));
  }

  void reduce_in_a_loop(const Values& reductions) {
    std::vector<Strings> partials;
    for (const Value* value : reductions) {
      values_.hoist(value->operands[0], Role::reduced);
      partials.push_back(
          {source_.let(is_unrolled() ? source_.stem_of(*value) : "partial",
                       full(whole_tile, combiner_of(*value).identity, value->operands[0]->type))});
      if (value->operands.size() == 1) continue;
      const std::string first =
          comes_in_order(*value) ? "0" : std::to_string(position_type()->highest());
      partials.back().push_back(source_.let("position", full(whole_tile, first, position_type())));
    }
    loop([&] {
      for (size_t i = 0; i < reductions.size(); ++i) {
        const std::string partial = join(partials[i], ", ");
        const std::string terms = join(terms_of(*reductions[i]), ", ");
        Combiner combiner = combiner_of(*reductions[i]);
        if (comes_in_order(*reductions[i]))
          combiner.function = replace_all(combiner.function, "first_", "later_");
        source_.line(partial + " = " + combined(combiner, partial, terms));
      }
    });
    for (size_t i = 0; i < reductions.size(); ++i) finish(*reductions[i], partials[i]);
  }

  void finish(const Value& value, const Strings& tiles) {
    if (is_unrolled())
      return values_.define(&value, tiles.size() > 1 ? tiles[1] + ".to(tl.int64)" : tiles[0]);
    const std::string text =
        tiles.size() == 1
            ? reduce_tile(source_, value, tiles[0], along(), true)
            : fmt::format("tl.reduce(({}), {}, {})[1][{}].to(tl.int64)", join(tiles, ", "), along(),
                          combiner_of(value).function, along() == 1 ? ":, None" : "None, :");
    values_.define(&value, source_.let(source_.stem_of(value), text));
  }

  Source& source_;
  TritonValues values_;
};

}  // namespace

std::string identity_text(const Value& reduction) { return combiner_of(reduction).identity; }

std::string reduce_tile(const Source& source, const Value& reduction, const std::string& tile,
                        size_t dimension, bool keeps_dimension) {
  const std::string helper = combiner_of(reduction).function;
  const std::string& name = reduction.function;
  const auto* reduce = source.graph().nodes[reduction.node].as<messages::graph::Reduce>();
  const char* option = keeps_dimension ? ", keep_dims=True" : "";
  // PyTorch's sums start from 0, so none is -0.
  if (helper.empty() && !reduction.type->is_integer())
    return fmt::format("0.0 + tl.sum({}, {}{})", tile, dimension, option);
  if (helper.empty() || (name != "prod" && (reduction.type->is_integer() || !reduce->keeps_nan)))
    return fmt::format("tl.{}({}, {}{})", name.substr(name.size() - 3), tile, dimension, option);
  return fmt::format("tl.reduce({}, {}, {}{})", tile, dimension, helper, option);
}

void begin_programs(Source& source, const std::function<void()>& begin_tile) {
  const Tiled& tiled = source.tiled();
  const std::string first = std::string(tiled.is_part ? "tile" : "tl.program_id(0)") +
                            (tiled.has_wide_loops ? ".to(tl.int64)" : "");
  const bool is_loop = tiled.is_persistent || is_ascend(source.target());
  if (!is_loop && first != "tile") source.line("tile = " + first);
  if (tiled.lets_next_start) source.line("tl.extra.cuda.gdc_launch_dependents()");
  if (!is_loop && begin_tile) begin_tile();
  if (tiled.starts_early) source.line("tl.extra.cuda.gdc_wait()");
  if (!is_loop) return;
  source.line(fmt::format(
      "for tile in {}range({}, {}, tl.num_programs(0){}):", tiled.is_persistent ? "tl." : "", first,
      source.size(tiled.program_count()), tiled.is_persistent ? ", flatten=True" : ""));
  source.indent(1);
  if (begin_tile) begin_tile();
}

void write_pointwise(Source& source) {
  const Tiled& tiled = source.tiled();
  const Index across = tiled.block_count(Role::column);
  const Index down = tiled.block_count(Role::row);
  const Index& batches = tiled.size(Role::batch);
  source.reserve("row_inside column_inside lane_inside");
  TritonValues values(source, 0);
  begin_programs(source);
  // Returns the number of the tile along one axis, which has these many tiles inside and outside
  // it.
  const auto number = [&](const Index& inside, const Index& own, const Index& outside) {
    if (own == 1) return std::string();
    const std::string divided = inside == 1 ? "tile" : "tile // " + source.size(inside);
    return outside == 1 ? divided : divided + " % " + source.size(own);
  };
  if (batches != 1) source.line("batch = " + number(down * across, batches, 1));
  values.bind(Role::batch, {"batch"});
  const bool is_flat = tiled.size(Role::row) == 1;
  values.set_rank(is_flat ? 1 : 2);
  if (!is_flat)
    enter(source, values, Role::row, start_of(number(across, down, batches), tiled, Role::row), 0);
  enter(source, values, Role::column,
        start_of(number(1, across, batches * down), tiled, Role::column),
        is_flat ? std::nullopt : std::optional<size_t>(1));
  values.store(all_stores(tiled.nest));
}

void write_reduction(Source& source) { RowWriter(source, bit_of(Role::row)).write_reduction(); }

void write_scan(Source& source) { RowWriter(source, whole_tile).write_scan(); }

void write_table(Source& source) {
  const Node& node = source.graph().nodes[source.tiled().nest.lead];
  const std::string pointer = source.pointer(node.result.storage);
  if (source.tiled().starts_early) begin_programs(source);
  size_t position = 0;
  for (const int64_t word : node.as<messages::graph::Table>()->words)
    source.line(fmt::format("tl.store({} + {}, {})", pointer, position++, word));
}

}  // namespace precast::compiler
