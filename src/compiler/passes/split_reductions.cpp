#include <numeric>

#include "compiler/loops/value.hpp"
#include "compiler/passes/builder.hpp"
#include "compiler/passes/definitions.hpp"
#include "compiler/passes/rewrites.hpp"

namespace precast::compiler {
namespace {

namespace graph = messages::graph;

// The second reduction of a softmax or a variance: a sum of exp(x - shift) or of (x - shift) ** 2,
// where the shift comes from the maximum or the sum of x.
struct SecondPass {
  const messages::trace::Step* first;
  View shift;
};

class SecondPassFinder {
 public:
  explicit SecondPassFinder(const Graph& graph) : definitions_(graph) {}

  [[nodiscard]] std::optional<SecondPass> find(const Node& sum) const {
    const auto* reduce = sum.as<graph::Reduce>();
    if (reduce == nullptr || reduce->reduction != "sum" || sum.has_users_template)
      return std::nullopt;
    const Node* term = definition(sum.operands[0], "exp");
    const bool is_softmax = term != nullptr;
    if (!is_softmax) term = definition(sum.operands[0], "mul");
    if (term == nullptr || term->result != sum.view(0) ||
        term->operands.front() != term->operands.back())
      return std::nullopt;
    const Node* difference = definition(term->operands[0], "sub");
    if (difference == nullptr || difference->result != term->view(0)) return std::nullopt;
    const Node* first = definition(difference->operands[1], is_softmax ? "amax" : "div");
    if (first != nullptr && !is_softmax) first = definition(first->operands[0], "sum");
    if (first == nullptr || first->operands[0] != difference->operands[0] ||
        first->as<graph::Reduce>()->axes != reduce->axes || first->type() != sum.type())
      return std::nullopt;
    const View& shift = difference->view(1);
    const auto varies = [&](size_t axis) { return shift.without_repeats().sizes[axis] != 1; };
    if (definitions_.is_overwritten(*first, 0) || std::ranges::any_of(reduce->axes, varies))
      return std::nullopt;
    return SecondPass{first->step.get(), shift};
  }

 private:
  // It skips a node that rounds its result to a half type.
  [[nodiscard]] const Node* definition(const Operand& operand, std::string_view name) const {
    const Node* node = definitions_.find(operand, name);
    if (node == nullptr) return nullptr;
    const DataType* type = std::get<View>(operand).type;
    return node->type() == type && (type == data_type("fp32") || type == data_type("fp64"))
               ? node
               : nullptr;
  }

  Definitions definitions_;
};

Number identity_of(const std::string& reduction, const DataType* type) {
  if (reduction == "sum" || reduction == "prod")
    return number_of(Index(reduction == "sum" ? 0 : 1), type);
  const bool is_max = reduction.ends_with("max");
  if (type->is_integer()) return number_of(Index(is_max ? type->lowest() : type->highest()), type);
  return number_of(is_max ? -infinity : infinity, type);
}

Axes axes_from(size_t first, size_t end) {
  Axes axes(end - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

// How one reduction is split. The axes are put in this order: those that are kept, the reduced ones
// outside a chunk, the number of the chunk, and those inside it.
class Split {
 public:
  static std::optional<Split> choose(const Node& node, bool has_second_pass, bool may_share,
                                     const Chip& chip) {
    const graph::Reduce& reduce = *node.as<graph::Reduce>();
    const DataType* type = node.type();
    if (type == data_type("i1") || type == data_type("u64") ||
        (reduce.reduction.starts_with("arg") && reduce.axes.size() > 1))
      return std::nullopt;
    Split split(node);
    const Indices& sizes = split.terms_.sizes;
    const auto first_reduced = sizes.begin() + std::ssize(split.kept_);
    const int64_t rows = product({sizes.begin(), first_reduced}).typical();
    const int64_t length = product({first_reduced, sizes.end()}).typical();
    const Axes order = split.terms_.without_repeats().memory_order();
    const bool runs_down_columns =
        !order.empty() && order.back() < split.kept_.size() && sizes[order.back()].typical() >= 8;
    // Enough elements for each of 8 blocks on each multiprocessor.
    const int64_t share = product(sizes).typical() / (8 * chip.sm_count);
    int64_t most = 0;
    if (runs_down_columns) {
      if (rows / 32 >= 2 * chip.sm_count || length < 4 * chip.part(64) ||
          product(sizes).typical() < 32 * chip.capacity)
        return std::nullopt;
      most = has_second_pass ? chip.part(64) : std::max(share / 64, chip.part(64));
    } else {
      // The passes of a softmax share one kernel if several blocks can hold each row. With few
      // rows, the chunks are read again from the L2 cache, which is as fast.
      const bool is_shared = may_share && has_second_pass && type == data_type("fp32") &&
                             rows >= chip.part(128) &&
                             chip.can_share(product({first_reduced, sizes.end()}));
      if (length <= 2 * chip.capacity || is_shared ||
          (rows >= 2 * chip.sm_count && !has_second_pass))
        return std::nullopt;
      most = std::clamp(share, chip.part(4), chip.capacity);
    }
    auto room =
        static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::min(most, length / 2))));
    for (split.axis_ = sizes.size() - 1;; --split.axis_) {
      const std::optional<int64_t> size = sizes[split.axis_].constant();
      if (!size || *size > room || split.axis_ == split.kept_.size()) break;
      room /= *size;
    }
    split.length_ = room;
    return split;
  }

  void write_first_pass(const Node& node, Builder& builder) {
    const graph::Reduce& reduce = *node.as<graph::Reduce>();
    const bool wants_position = reduce.reduction.starts_with("arg");
    const std::string name = wants_position ? "a" + reduce.reduction.substr(3) : reduce.reduction;
    chunks_ = builder.chunked(terms_, axis_, length_, identity_of(name, terms_.type));
    const bool is_total = name == "sum" || name == "prod";
    partial_ = builder.reduce({name, inside(), reduce.keeps_nan}, chunks_,
                              is_total ? accumulator_type(terms_.type) : terms_.type);
    if (!wants_position)
      return builder.emit(graph::Reduce{name, outside(), reduce.keeps_nan}, aligned(node.result),
                          {partial_});

    const DataType* type = node.result.type;
    const View within = builder.reduce({reduce.reduction, inside()}, chunks_, type);
    const View best = builder.reduce({reduce.reduction, outside()}, partial_, type);
    const View found = builder.allocate(type, best.sizes, best.memory_order());
    builder.gather(found, within, axis_, best, number_of(Index(0), type));
    const View start = builder.apply("mul", type, {best, number_of(Index(length_), type)});
    builder.copy(aligned(node.result), builder.apply("add", type, {start, found}));
  }

  // Each chunk is shifted by its own maximum or mean, and the sums are corrected afterwards.
  void write_second_pass(const Node& node, bool is_softmax, const View& shift,
                         Builder& builder) const {
    const DataType* type = node.type();
    const auto apply = [&](const std::string& function, std::vector<Operand> operands) {
      return builder.apply(function, type, std::move(operands));
    };
    const Number zero = number_of(0.0, type);
    View corrected;
    if (is_softmax) {
      const View own =
          apply("where", {apply("eq", {partial_, number_of(-infinity, type)}), zero, partial_});
      const View mass =
          builder.reduce({"sum", inside()}, apply("exp", {apply("sub", {chunks_, own})}), type);
      corrected = apply("mul", {mass, apply("exp", {apply("sub", {partial_, aligned(shift)})})});
    } else {
      const Operand count = count_in_each_chunk(builder);
      const View mean = apply("div", {partial_, count});
      View deviation = apply("sub", {chunks_, mean});
      if (is_padded()) {
        const DataType* index = data_type("i64");
        const View is_real = builder.apply(
            "lt", index,
            {builder.positions_in(chunks_, axis_), number_of(terms_.sizes[axis_], index)});
        deviation = apply("where", {is_real, deviation, zero});
      }
      const View squares =
          builder.reduce({"sum", inside()}, apply("mul", {deviation, deviation}), type);
      const View distance = apply("sub", {mean, aligned(shift)});
      corrected =
          apply("add", {squares, apply("mul", {apply("mul", {distance, distance}), count})});
    }
    builder.emit(graph::Reduce{"sum", outside()}, aligned(node.result), {corrected});
  }

 private:
  // Reduced axes that follow each other in memory become one.
  explicit Split(const Node& node) {
    const View& terms = node.view(0);
    const Axes& reduced = node.as<graph::Reduce>()->axes;
    for (size_t axis = 0; axis < terms.sizes.size(); ++axis) {
      if (!contains(reduced, axis)) kept_.push_back(axis);
    }
    terms_ = terms.with_axes(kept_);
    for (const size_t axis : terms.memory_order()) {
      if (!contains(reduced, axis)) continue;
      if (terms_.sizes.size() > kept_.size() &&
          terms_.strides.back() == terms.strides[axis] * terms.sizes[axis]) {
        terms_.sizes.back() = terms_.sizes.back() * terms.sizes[axis];
        terms_.strides.back() = terms.strides[axis];
      } else {
        terms_.sizes.push_back(terms.sizes[axis]);
        terms_.strides.push_back(terms.strides[axis]);
      }
    }
  }

  [[nodiscard]] Axes outside() const { return axes_from(kept_.size(), axis_ + 1); }
  [[nodiscard]] Axes inside() const { return axes_from(axis_ + 1, chunks_.sizes.size()); }
  [[nodiscard]] bool is_padded() const { return chunks_.storage != terms_.storage; }

  // For a view that has the reduction's original axes, and one value for each result.
  [[nodiscard]] View aligned(const View& view) const {
    View result = view.with_axes(kept_);
    result.sizes.resize(chunks_.sizes.size(), 1);
    result.strides.resize(chunks_.sizes.size(), 0);
    return result;
  }

  Operand count_in_each_chunk(Builder& builder) const {
    const Index inner =
        product({terms_.sizes.begin() + static_cast<ptrdiff_t>(axis_) + 1, terms_.sizes.end()});
    if (!is_padded()) return number_of(inner * length_, terms_.type);
    const DataType* type = data_type("i64");
    const Number whole = number_of(inner * length_, type);
    const View before = builder.apply(
        "mul", type, {builder.iota(chunks_.sizes[axis_], axis_, chunks_.sizes.size()), whole});
    return builder.apply(
        "min", type,
        {builder.apply("sub", type, {number_of(inner * terms_.sizes[axis_], type), before}),
         whole});
  }

  Axes kept_;
  View terms_;
  size_t axis_ = 0;     // of `terms_`, which is cut into chunks
  int64_t length_ = 1;  // of a chunk along that axis
  View chunks_;
  View partial_;  // the first reduction of each chunk
};

bool split_once(Graph& graph, const Chip& chip, const NodeTest& may_share) {
  using Step = messages::trace::Step;
  std::map<const Step*, SecondPass> second_passes;
  std::map<const Step*, bool> is_softmax;  // by first pass
  const SecondPassFinder finder(graph);
  for (const Node& node : graph.nodes) {
    if (const std::optional<SecondPass> found = finder.find(node)) {
      second_passes.emplace(node.step.get(), *found);
      const auto& first = std::get<graph::Operation>(*found->first).computation;
      is_softmax[found->first] = std::get<graph::Reduce>(first).reduction == "amax";
    }
  }
  std::map<const Step*, Split> splits;
  return replace_nodes(graph, [&](const Node& node, Builder& builder) {
    if (node.as<graph::Reduce>() == nullptr) return false;
    if (const auto second = second_passes.find(node.step.get()); second != second_passes.end()) {
      const auto& [first, shift] = second->second;
      if (splits.contains(first))
        splits.at(first).write_second_pass(node, is_softmax[first], shift, builder);
      return splits.contains(first);
    }
    std::optional<Split> split =
        Split::choose(node, is_softmax.contains(node.step.get()), may_share(node), chip);
    if (!split) return false;
    split->write_first_pass(node, builder);
    splits.emplace(node.step.get(), std::move(*split));
    return true;
  });
}

// Each chunk has its own running sum, to which the total of the earlier chunks is added.
bool split_running_sum(const Node& node, const Chip& chip, Builder& builder) {
  const auto* scan = node.as<graph::Scan>();
  if (scan == nullptr || scan->scan != "cumsum") return false;
  const size_t axis = scan->axis;
  const Index& length = node.result.sizes[axis];
  if (length.typical() <= 4 * chip.capacity ||
      product(node.result.sizes).typical() / length.typical() >= 2 * chip.sm_count)
    return false;
  const DataType* type = accumulator_type(node.type());
  const DataType* index = data_type("i64");
  const Number zero = number_of(Index(0), type);
  const auto running = [&](const View& terms, size_t along) {
    View sums = builder.allocate(type, terms.sizes, {});
    builder.emit(graph::Scan{"cumsum", along}, sums, {terms});
    return sums;
  };
  const View chunks =
      builder.chunked(node.view(0), axis, chip.part(2), number_of(Index(0), node.type()));
  const View totals = running(builder.reduce({"sum", {axis + 1}}, chunks, type), axis);
  const View before = builder.allocate(type, totals.sizes, {});
  const View own = builder.iota(totals.sizes[axis], axis, totals.sizes.size());
  builder.gather(before, totals, axis,
                 builder.apply("sub", index, {own, number_of(Index(1), index)}), zero);
  View sums = builder.apply("add", type, {running(chunks, axis + 1), before});
  Axes axes = axes_from(0, sums.sizes.size());
  std::erase(axes, axis);
  builder.copy(node.result, sums.with_axes(axes).narrowed(axis, length));
  return true;
}

}  // namespace

void split_reductions(Graph& graph, const Chip& chip, const NodeTest& may_share) {
  replace_nodes(graph, [&](const Node& node, Builder& builder) {
    return split_running_sum(node, chip, builder);
  });
  // The results of the chunks may themselves be too many for one block.
  if (split_once(graph, chip, may_share)) split_once(graph, chip, may_share);
}

}  // namespace precast::compiler
