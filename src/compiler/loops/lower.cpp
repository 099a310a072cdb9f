#include "compiler/loops/lower.hpp"

#include "base/match.hpp"

namespace precast::compiler {
namespace {

namespace graph = messages::graph;

Indices joined(std::initializer_list<Indices> parts) {
  Indices all;
  for (const Indices& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

class NodeLowering {
 public:
  NodeLowering(Graph& graph, size_t position)
      : sizes_(graph.sizes), node_(graph.nodes[position]), position_(position) {
    nest_.kind = kind_of(node_);
    nest_.lead = position;
    nest_.nodes = {position};
  }

  Nest run() {
    if (nest_.kind != Nest::Kind::opaque) {
      match(node_.operation().computation, [&](const auto& each) { lower(each); });
    }
    return std::move(nest_);
  }

 private:
  Indices add_axes(const Indices& extents, const std::function<Role(size_t)>& role_of = {}) {
    Indices variables;
    for (size_t axis = 0; axis < extents.size(); ++axis)
      variables.push_back(nest_.add_axis(extents[axis], role_of ? role_of(axis) : Role::row));
    return variables;
  }

  const Value* read(size_t operand, const Indices& at, const Value* guard = nullptr) {
    if (const auto* view = std::get_if<View>(&node_.operands.at(operand))) {
      return make_value({.kind = Value::Kind::load,
                         .type = view->type,
                         .operands = guard != nullptr ? Values{guard} : Values{},
                         .index = view->address(at),
                         .storage = view->storage});
    }
    const auto& [formula, type] = std::get<Number>(node_.operands[operand]);
    const bool is_small =
        !formula.is_integer_literal() || std::in_range<int32_t>(formula.as_integer());
    if (type == data_type("i64") && formula.type() == expr::Type::integer && is_small)
      return index_value(sizes_.index(formula.text()));
    return cast_value(number_value(formula, register_type(type)), type);
  }

  void store(const Indices& at, const Value* value) {
    const View& result = node_.result;
    nest_.stores.push_back({result.storage, result.address(at), cast_value(value, result.type)});
  }

  const Value* combine(std::string function, Values operands, const DataType* type) {
    return make_value({.kind = Value::Kind::combine,
                       .type = type,
                       .operands = std::move(operands),
                       .function = std::move(function),
                       .node = position_});
  }

  // Appends the coordinates that the operands from `first` on give for the view's last axes.
  // Returns the guard that they are all inside it.
  const Value* add_coordinates(size_t first, const View& view, Indices& at) {
    const Indices own = at;
    const Value* guard = nullptr;
    for (size_t operand = first; operand < node_.operands.size(); ++operand) {
      const Coordinate coordinate = check_coordinate(read(operand, own), view.sizes.at(at.size()));
      at.push_back(coordinate.index);
      guard = both(guard, coordinate.guard);
    }
    return guard;
  }

  // Where the guard is false, the result is `other`.
  const Value* read_or(size_t operand, const Indices& at, const Value* guard, const Value* other) {
    const Value* loaded = read(operand, at, guard);
    if (guard == nullptr) return loaded;
    return call_value("where", {guard, loaded, cast_value(other, loaded->type)}, position_);
  }

  void lower(const graph::Pointwise& pointwise) {
    const Indices at = add_axes(node_.result.sizes);
    const std::string& function = pointwise.function;
    if (function == "copy" || function == "cast") return store(at, read(0, at));
    if (function == "bitcast") {
      return store(at, make_value({.kind = Value::Kind::bitcast,
                                   .type = node_.result.type,
                                   .operands = {read(0, at)}}));
    }
    const DataType* type = node_.type();
    Values operands;
    for (size_t i = 0; i < node_.operands.size(); ++i) {
      const Value* value = read(i, at);
      if (function == "where") {
        value = cast_value(value, i == 0 ? data_type("i1") : type);
      } else {
        // A number is not rounded to a half type, unless the trace has done that.
        if (std::holds_alternative<View>(node_.operands[i])) value = cast_value(value, type);
        value = cast_value(value, register_type(type));
      }
      operands.push_back(value);
    }
    store(at, call_value(function, std::move(operands), position_));
  }

  void lower(const graph::Iota& iota) {
    const Indices at = add_axes(node_.result.sizes);
    store(at, index_value(at.at(iota.counted_axis)));
  }

  void lower(const graph::Reduce& reduce) {
    const Indices& sizes = node_.view(0).sizes;
    Indices at = add_axes(sizes, [&](size_t axis) {
      return contains(reduce.axes, axis) ? Role::reduced : Role::row;
    });
    const DataType* type = accumulator_type(node_.type());
    Values operands{cast_value(read(0, at), type)};
    Index position;
    for (const size_t axis : reduce.axes)
      position = position * sizes[axis] + std::exchange(at[axis], 0);
    if (reduce.reduction.starts_with("arg")) {
      operands.push_back(index_value(position));
      type = data_type("i64");
    }
    store(at, combine(reduce.reduction, std::move(operands), type));
  }

  void lower(const graph::Scan& scan) {
    const Indices at = add_axes(node_.result.sizes, [&](size_t axis) {
      return axis == scan.axis ? Role::reduced : Role::row;
    });
    const DataType* type = accumulator_type(node_.type());
    store(at, combine(scan.scan, {cast_value(read(0, at), type)}, type));
  }

  void lower(const graph::Sort& sort) {
    const Indices at = add_axes(node_.result.sizes, [&](size_t axis) {
      return axis == sort.sorted_axis ? Role::column : Role::batch;
    });
    Indices key_at = at;
    key_at[sort.sorted_axis] = nest_.add_axis(node_.view(0).sizes[sort.sorted_axis], Role::reduced);
    store(at, combine("argsort", {read(0, key_at)}, data_type("i32")));
  }

  void lower(const graph::Gather& /*gather*/) {
    const Indices at = add_axes(node_.result.sizes);
    Indices source_at = at;
    const Value* guard = add_coordinates(2, node_.view(0), source_at);
    store(at, read_or(0, source_at, guard, read(1, at)));
  }

  void lower(const graph::Scatter& scatter) {
    Indices at = add_axes(node_.extents());
    const Value* value = read(0, at);
    const Value* guard = add_coordinates(1, node_.result, at);
    store(at, value);
    nest_.stores.back().guard = guard;
    nest_.stores.back().update = scatter.update;
  }

  void store_product(const Indices& at, const Value* left, const Value* right) {
    const DataType* type = accumulator_type(left->type);
    if (nest_.is_product()) return store(at, combine(node_.name(), {left, right}, type));
    for (Axis& axis : nest_.axes) axis.role = axis.is_outer() ? Role::row : Role::reduced;
    const Value* term = call_value("mul", {cast_value(left, type), cast_value(right, type)});
    store(at, combine("sum", {term}, type));
  }

  void lower(const graph::Matmul& matmul) {
    const size_t rank = matmul.batch_rank;
    const Indices at = add_axes(node_.result.sizes, [&](size_t axis) {
      if (axis == rank + 1) return Role::column;
      if (axis == rank || node_.view(1).strides[axis] == 0) return Role::row;
      return node_.view(0).strides[axis] == 0 ? Role::column : Role::batch;
    });
    const Index depth = nest_.add_axis(node_.view(0).sizes.back(), Role::reduced);
    Indices left_at = at;
    Indices right_at = at;
    left_at[rank + 1] = right_at[rank] = depth;
    store_product(at, read(0, left_at), read(1, right_at));
  }

  // Where one axis of a convolution's window lies, in each of its three tensors.
  struct Tap {
    Index in_result;
    Coordinate in_image;
    Coordinate in_weight;
  };

  // The outputs of one phase, which is their position modulo the stride, all use the same few taps.
  // So a product takes one phase at a time, and loads nothing for the zeros between the inputs.
  Tap transposed_tap(size_t axis, const Index& stride, const Index& dilation, const Index& padding,
                     Role role) {
    const Index& length = node_.result.sizes[axis];
    const Index& taps = node_.view(1).sizes[axis];
    const Index last_tap = (taps - 1) * dilation;
    const int64_t phases =
        nest_.is_product() && last_tap.constant() ? stride.constant().value_or(1) : 1;
    const Index step = nest_.add_axis(count_blocks(length, phases), Role::row);
    const Index phase = nest_.add_axis(phases, Role::batch);
    const Coordinate output = check_coordinate(index_value(step * phases + phase), length);
    nest_.domain = both(nest_.domain, output.guard);
    const auto divided = [](const Coordinate& at, const Index& divisor) -> Coordinate {
      const Value* rest = index_value(remainder(at.index, divisor));
      return {quotient(at.index, divisor),
              both(at.guard, call_value("eq", {rest, index_value(0)}))};
    };
    const Index& width = node_.view(0).sizes[axis];
    const int64_t shifts = last_tap.constant().value_or(0) / phases + 1;
    if (phases == 1 || taps.typical() < shifts) {
      const Index tap = nest_.add_axis(taps, role);
      const Value* spread = index_value(step * phases + phase + padding - tap * dilation);
      return {
          output.index, divided(check_coordinate(spread, width * stride), stride), {tap, nullptr}};
    }
    const Index shift = nest_.add_axis(shifts, role);
    const Value* reach = index_value(shift * phases + remainder(phase + padding, phases));
    const Coordinate tap = divided(check_coordinate(reach, taps * dilation), dilation);
    const Coordinate input =
        check_coordinate(index_value(step + quotient(phase + padding, phases) - shift), width);
    return {output.index, {input.index, both(input.guard, tap.guard)}, tap};
  }

  Tap add_tap(const graph::Convolution& convolution, size_t axis, Role role) {
    const Index stride = sizes_.index(convolution.stride[axis - 3]);
    const Index dilation = sizes_.index(convolution.dilation[axis - 3]);
    const Index padding = sizes_.index(convolution.padding[axis - 3]);
    if (convolution.is_transposed) return transposed_tap(axis, stride, dilation, padding, role);
    const Index output = nest_.add_axis(node_.result.sizes[axis], Role::row);
    const Index tap = nest_.add_axis(node_.view(1).sizes[axis], role);
    const Value* input = index_value(output * stride + tap * dilation - padding);
    return {output, check_coordinate(input, node_.view(0).sizes[axis]), {tap, nullptr}};
  }

  void lower(const graph::Convolution& convolution) {
    const Indices& sizes = node_.result.sizes;
    Indices at = add_axes({sizes.begin(), sizes.begin() + 3}, [](size_t axis) {
      return axis == 1 ? Role::batch : axis == 2 ? Role::column : Role::row;
    });
    const View& image = node_.view(0);
    // Unless the channels fill whole blocks of the product, the window joins them in one loop.
    // Only a loop of its own can skip the taps that a phase does not use.
    const bool has_phases =
        convolution.is_transposed &&
        std::ranges::count(convolution.stride, "1") < std::ssize(convolution.stride);
    const Role window_role =
        divide_exactly(image.sizes[2], has_phases ? 16 : 32) ? Role::second : Role::reduced;
    const Index channel = nest_.add_axis(image.sizes[2], Role::reduced);
    Indices image_at{at[0], at[1], channel};
    Indices weight_at{at[1], at[2], channel};
    const Value* in_image = nullptr;
    const Value* in_weight = nullptr;
    for (size_t axis = 3; axis < sizes.size(); ++axis) {
      const Tap tap = add_tap(convolution, axis, window_role);
      at.push_back(tap.in_result);
      image_at.push_back(tap.in_image.index);
      weight_at.push_back(tap.in_weight.index);
      in_image = both(in_image, tap.in_image.guard);
      in_weight = both(in_weight, tap.in_weight.guard);
    }
    const Value* zero = number_value(expr::Expr(), image.type);
    store_product(at, read_or(0, image_at, in_image, zero), read_or(1, weight_at, in_weight, zero));
  }

  void lower(const graph::Attention& attention) {
    const size_t rank = node_.result.sizes.size() - 2;
    const Indices at = add_axes(node_.result.sizes, [&](size_t axis) {
      if (axis >= rank) return axis == rank ? Role::row : Role::column;
      return shares_keys_along(node_, axis) ? Role::row : Role::batch;
    });
    const Index& keys = node_.view(1).sizes[rank];
    const int64_t chunk = attention.key_chunk;
    Coordinate key{nest_.add_axis(chunk > 0 ? chunk : keys, Role::reduced)};
    if (chunk > 0) key = check_coordinate(index_value(at[rank - 1] * chunk + key.index), keys);
    const Index width = nest_.add_axis(node_.view(0).sizes[rank + 1], Role::second);
    const Indices batch(at.begin(), at.end() - 2);
    const DataType* wide = data_type("fp32");
    const Value* zero = number_value(expr::Expr(), wide);
    Values operands{read(0, joined({batch, {at[rank], width}})),
                    read_or(1, joined({batch, {key.index, width}}), key.guard, zero),
                    read_or(2, joined({batch, {key.index, at[rank + 1]}}), key.guard, zero),
                    cast_value(read(3, {}), wide)};
    const bool has_bias = node_.operands.size() > operands.size();
    const Value* bias =
        has_bias ? cast_value(read(4, joined({batch, {at[rank], key.index}}), key.guard), wide)
                 : zero;
    if (key.guard != nullptr) {
      const expr::Expr hidden = expr::Expr::literal(-std::numeric_limits<double>::infinity());
      bias = call_value("where", {key.guard, bias, number_value(hidden, wide)});
    }
    if (has_bias || key.guard != nullptr) operands.push_back(bias);
    const Value* result = combine("attention", std::move(operands), wide);
    store(at, result);
    if (chunk == 0) return;
    Indices after = at;
    after.back() = node_.result.sizes.back();
    for (const char* name : {"peak", "mass"}) {
      store(after, combine(name, {result}, wide));
      nest_.stores.back().guard =
          both(call_value("eq", {index_value(at.back()), index_value(0)}), nullptr);
      after.back() = after.back() + 1;
    }
  }

  void lower(const graph::Table& /*table*/) {
    store(add_axes(node_.result.sizes), combine("table", {}, node_.result.type));
  }

  Sizes& sizes_;
  const Node& node_;
  size_t position_;
  Nest nest_;
};

}  // namespace

Nest::Kind kind_of(const Node& node) {
  using Kind = Nest::Kind;
  if (node.is_foreign() || node.has_own_kernel()) return Kind::opaque;
  const bool has_tensor_cores = register_type(node.type()) == data_type("fp32");
  return match(
      node.operation().computation,
      [](const graph::Pointwise& /*each*/) { return Kind::pointwise; },
      [](const graph::Iota& /*each*/) { return Kind::pointwise; },
      [](const graph::Gather& /*each*/) { return Kind::pointwise; },
      [](const graph::Scatter& /*each*/) { return Kind::pointwise; },
      [](const graph::Reduce& /*each*/) { return Kind::reduction; },
      [](const graph::Scan& /*each*/) { return Kind::scan; },
      [](const graph::Sort& /*each*/) { return Kind::sort; },
      [](const graph::Attention& /*each*/) { return Kind::attention; },
      [](const graph::Table& /*each*/) { return Kind::table; },
      [&](const graph::Matmul& /*each*/) {
        return has_tensor_cores ? Kind::matmul : Kind::reduction;
      },
      [&](const graph::Convolution& /*each*/) {
        const bool is_depthwise = node.view(0).sizes[2] == 1 && node.result.sizes[2].typical() < 4;
        return has_tensor_cores && !is_depthwise ? Kind::convolution : Kind::reduction;
      });
}

bool shares_keys_along(const Node& attention, size_t axis) {
  const auto& about = *attention.as<graph::Attention>();
  const size_t queries = attention.result.sizes.size() - 2;
  return !about.is_causal && attention.result.sizes[queries].range().high <= few_queries &&
         attention.view(1).strides[axis] == 0 && attention.view(2).strides[axis] == 0 &&
         (about.key_chunk == 0 || axis + 1 < queries);
}

Nest lower(Graph& graph, size_t node) { return NodeLowering(graph, node).run(); }

}  // namespace precast::compiler
