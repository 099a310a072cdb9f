#include "compiler/passes/builder.hpp"

#include "base/match.hpp"
#include "compiler/loops/functions.hpp"

namespace precast::compiler {

namespace graph = messages::graph;

graph::View to_message(const View& view) {
  return {view.storage, std::string(view.type->name), view.offset.formula().text(),
          formula_texts(view.sizes), formula_texts(view.strides)};
}

graph::Operand to_message(const Operand& operand) {
  return match(
      operand, [](const View& view) -> graph::Operand { return to_message(view); },
      [](const Number& number) -> graph::Operand {
        return graph::Number{number.formula.text(), std::string(number.type->name)};
      });
}

Number number_of(const Index& size, const DataType* type) { return {size.formula(), type}; }

Number number_of(double value, const DataType* type) { return {expr::Expr::literal(value), type}; }

View Builder::allocate(const DataType* type, const Indices& sizes, const Axes& order) {
  View view{graph_.storages.size(), type, 0, sizes, Indices(sizes.size())};
  Index step = 1;
  const auto place = [&](size_t axis) {
    view.strides[axis] = std::exchange(step, step * sizes[axis]);
  };
  std::for_each(order.rbegin(), order.rend(), place);
  for (size_t axis = sizes.size(); axis-- > 0;) {
    if (!contains(order, axis)) place(axis);
  }
  graph_.storages.push_back(
      {.name = origin_.label,
       .type = type,
       .elements = step,
       .is_allocated = true,
       .traced = graph_.storages[origin_.result.storage].traced,
       .own_layout = graph::Layout{formula_texts(sizes), formula_texts(view.strides),
                                   std::string(type->name)}});
  return view;
}

void Builder::emit(graph::Computation computation, const View& result,
                   std::vector<Operand> operands) {
  graph::Operation operation{to_message(result),  std::move(computation), {}, origin_.label, "",
                             origin_.source_line, origin_.place};
  if (std::holds_alternative<graph::Attention>(operation.computation))
    operation.label = "attention";
  if (result.storage == origin_.result.storage) operation.variable = origin_.variable;
  for (const Operand& operand : operands) operation.operands.push_back(to_message(operand));
  graph_.nodes.push_back(
      {std::make_shared<messages::trace::Step>(std::move(operation)), result, std::move(operands)});
}

View Builder::apply(const std::string& function, const DataType* type,
                    std::vector<Operand> operands) {
  std::optional<View> largest;
  Indices sizes;
  for (const Operand& operand : operands) {
    const View* view = std::get_if<View>(&operand);
    if (view == nullptr) continue;
    sizes.resize(view->sizes.size(), 1);
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (sizes[axis] == 1) sizes[axis] = view->sizes[axis];
    }
    const auto count_of = [](const View& each) {
      return product(each.without_repeats().sizes).typical();
    };
    if (!largest || count_of(*view) > count_of(*largest)) largest = *view;
  }
  for (Operand& operand : operands) {
    if (View* view = std::get_if<View>(&operand)) *view = view->broadcast(sizes);
  }
  const Function* known = find_function(function);
  View result = allocate(known != nullptr && known->gives_bool ? data_type("i1") : type, sizes,
                         largest.value_or(View{}).without_repeats().memory_order());
  emit(graph::Pointwise{function, std::string(type->name)}, result, std::move(operands));
  return result;
}

void Builder::copy(const View& target, const View& source) {
  emit(graph::Pointwise{source.type == target.type ? "copy" : "cast",
                        std::string(source.type->name)},
       target, {source.broadcast(target.sizes)});
}

View Builder::reduce(const graph::Reduce& reduction, const View& terms, const DataType* type) {
  Indices sizes = terms.sizes;
  for (const size_t axis : reduction.axes) sizes[axis] = 1;
  View result = allocate(type, sizes, terms.without_repeats().memory_order());
  emit(reduction, result, {terms});
  return result;
}

View Builder::iota(const Index& size, size_t axis, size_t rank) {
  Indices sizes(rank, 1);
  sizes[axis] = size;
  View result = allocate(data_type("i64"), sizes, {});
  emit(graph::Iota{axis}, result, {});
  return result;
}

void Builder::gather(const View& target, const View& source, size_t axis, const View& coordinates,
                     const Number& other) {
  View placed = source.narrowed(axis, 1).broadcast(target.sizes);
  placed.sizes.push_back(source.sizes[axis]);
  placed.strides.push_back(source.strides[axis]);
  emit(graph::Gather{1}, target, {placed, other, coordinates.broadcast(target.sizes)});
}

View Builder::positions_in(const View& chunks, size_t axis) {
  const DataType* type = data_type("i64");
  const Indices& sizes = chunks.sizes;
  const View starts =
      apply("mul", type, {iota(sizes[axis], axis, sizes.size()), number_of(sizes[axis + 1], type)});
  return apply("add", type, {starts, iota(sizes[axis + 1], axis + 1, sizes.size())});
}

View Builder::chunked(const View& source, size_t axis, int64_t length, const Number& other) {
  const Index count = count_blocks(source.sizes[axis], length);
  View chunks = source.split(axis, count, length);
  if (count * length == source.sizes[axis]) return chunks;
  chunks = allocate(source.type, chunks.sizes, chunks.without_repeats().memory_order());
  gather(chunks, source.split(axis, 1, source.sizes[axis]), axis + 1, positions_in(chunks, axis),
         other);
  return chunks;
}

bool replace_nodes(Graph& graph, const std::function<bool(const Node&, Builder&)>& replace) {
  bool has_replaced = false;
  for (const Node& node : std::exchange(graph.nodes, {})) {
    if (!node.is_foreign() && !node.has_users_template) {
      if (Builder builder(graph, node); replace(node, builder)) {
        has_replaced = true;
        continue;
      }
    }
    graph.nodes.push_back(node);
  }
  return has_replaced;
}

}  // namespace precast::compiler
