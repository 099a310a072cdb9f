#include "compiler/graph/graph.hpp"

#include <fmt/format.h>

#include "base/match.hpp"
#include "expr/reasoning.hpp"

namespace precast::compiler {
namespace {

namespace trace = messages::trace;
namespace graph = messages::graph;

void add_storages(const std::vector<trace::Argument>& arguments, std::vector<size_t>& storages) {
  for (const trace::Argument& argument : arguments) {
    match(
        argument, [](const messages::ConstantArgument& /*each*/) {},
        [](const trace::NumberArgument& /*each*/) {},
        [&](const trace::PointerArgument& each) { storages.push_back(each.pointer.storage); },
        [&](const trace::DescriptorArgument& each) {
          storages.push_back(each.base.pointer.storage);
        },
        [&](const trace::TupleArgument& each) { add_storages(each.items, storages); });
  }
}

// Returns the last identifier in a parameter's name or path, as "weight" for "self.fc1.weight".
std::string last_identifier(const std::string& path) {
  std::string found;
  for (const std::string& part : split(path, '.')) {
    const std::string word = part.substr(0, part.find('['));
    if (is_identifier(word)) found = word;
  }
  return found;
}

View read_view(const graph::View& view, Graph& graph) {
  const Index& elements = graph.storages.at(view.storage).elements;
  return {view.storage, data_type(view.type), graph.sizes.index(view.offset, elements),
          graph.sizes.indices(view.sizes), graph.sizes.indices(view.strides, elements)};
}

void read_operation(const graph::Operation& operation, Node& node, Graph& graph) {
  node.result = read_view(operation.result, graph);
  for (const graph::Operand& operand : operation.operands) {
    node.operands.push_back(match(
        operand, [&](const graph::View& view) -> Operand { return read_view(view, graph); },
        [&](const graph::Number& number) -> Operand {
          return Number{graph.sizes.formula(number.number), data_type(number.type)};
        }));
  }
  std::string& name = graph.storages[node.result.storage].name;
  if (name.empty()) name = operation.variable.empty() ? operation.label : operation.variable;
}

std::string sizes_text(const Indices& sizes) { return join(formula_texts(sizes), ", "); }

std::string operand_text(const Operand& operand) {
  return match(
      operand, [](const Number& number) { return number.formula.text(); },
      [](const View& view) {
        return fmt::format("%{}{}({})", view.storage,
                           view.offset == 0 ? "" : " + " + view.offset.formula().text(),
                           sizes_text(view.strides));
      });
}

}  // namespace

const expr::Expr& Sizes::formula(const std::string& text) {
  const auto found = formulas_.find(text);
  return (found != formulas_.end() ? found : formulas_.emplace(text, parse_(text)).first)->second;
}

Indices Sizes::indices(const Strings& texts, const Index& elements) {
  Indices all;
  for (const std::string& text : texts) all.push_back(index(text, elements));
  return all;
}

int64_t Sizes::typical_value(const expr::Expr& e) {
  constexpr int64_t usual = 1024;
  expr::Values values;
  for (const expr::Variable& variable : expr::variables_in(e)) {
    if (variable.type != expr::Type::integer) return usual;
    const auto given = typical_.find(variable.name);
    // With a size of 1, the strides would not tell the order of the axes.
    const int64_t wanted =
        given == typical_.end() ? usual : std::max<int64_t>(std::get<int64_t>(given->second), 2);
    const expr::Range range = expr::range_under(expr::Expr::of(variable), conditions_);
    values[variable.name] = std::max(std::min(wanted, range.high), range.low);
  }
  const expr::Evaluation result = expr::evaluate(e, values);
  return result.fault.empty() && e.type() == expr::Type::integer
             ? std::max<int64_t>(std::get<int64_t>(result.value), 1)
             : usual;
}

Index Sizes::convert(const expr::Expr& e, const Index& elements) {
  if (e.is_integer_literal()) return e.as_integer();
  const auto operand = [&](size_t index) { return convert(e[index], elements); };
  switch (e.op()) {
    case expr::Op::add: return operand(0) + operand(1);
    case expr::Op::subtract: return operand(0) - operand(1);
    case expr::Op::multiply: return operand(0) * operand(1);
    case expr::Op::negate: return operand(0) * -1;
    case expr::Op::max:
      if (const Index size = operand(0);
          e[1].is(int64_t{1}) && size.is_nonnegative() && divide_exactly(elements, size))
        return size;
      break;
    default: break;
  }
  const auto [atom, is_new] = atoms_.try_emplace(e.text());
  if (is_new) {
    expr::Range range = expr::range_under(e, conditions_);
    if (range.is_empty()) range = {};
    atom->second =
        Index::size(e, {static_cast<long double>(range.low), static_cast<long double>(range.high)},
                    typical_value(e));
  }
  return atom->second;
}

Index View::address(const Indices& coordinates) const {
  Index sum = offset;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    sum = sum + coordinates.at(axis) * strides[axis];
  return sum;
}

std::vector<size_t> View::memory_order() const {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] != 1) axes.push_back(axis);
  }
  std::ranges::stable_sort(axes, std::greater(), [&](size_t a) { return strides[a].typical(); });
  return axes;
}

bool View::is_dense() const {
  const std::vector<size_t> axes = memory_order();
  Index step = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (strides[*axis] != step) return false;
    step = step * sizes[*axis];
  }
  return true;
}

View View::with_axes(const std::vector<size_t>& axes) const {
  View result{storage, type, offset};
  for (const size_t axis : axes) {
    result.sizes.push_back(sizes[axis]);
    result.strides.push_back(strides[axis]);
  }
  return result;
}

View View::transposed() const {
  View result = *this;
  std::reverse(result.sizes.end() - 2, result.sizes.end());
  std::reverse(result.strides.end() - 2, result.strides.end());
  return result;
}

View View::with_new_axis(size_t axis) const {
  View result = *this;
  result.sizes.insert(result.sizes.begin() + static_cast<ptrdiff_t>(axis), 1);
  result.strides.insert(result.strides.begin() + static_cast<ptrdiff_t>(axis), 0);
  return result;
}

View View::narrowed(size_t axis, const Index& size) const {
  View result = *this;
  result.sizes[axis] = size;
  return result;
}

View View::split(size_t axis, const Index& outer, const Index& inner) const {
  View result = narrowed(axis, inner).with_new_axis(axis).narrowed(axis, outer);
  result.strides[axis] = strides[axis] * inner;
  return result;
}

View View::broadcast(const Indices& wanted) const {
  View result{storage, type, offset, wanted, strides};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) result.strides[axis] = 0;
  }
  return result;
}

View View::without_repeats() const {
  View result = *this;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (strides[axis] == 0) result.sizes[axis] = 1;
  }
  return result;
}

std::string Node::name() const {
  return match(
      operation().computation, [](const graph::Pointwise& each) { return each.function; },
      [](const graph::Iota& /*each*/) -> std::string { return "iota"; },
      [](const graph::Reduce& each) { return each.reduction; },
      [](const graph::Scan& each) { return each.scan; },
      [](const graph::Sort& /*each*/) -> std::string { return "argsort"; },
      [](const graph::Gather& /*each*/) -> std::string { return "gather"; },
      [](const graph::Scatter& /*each*/) -> std::string { return "scatter"; },
      [](const graph::Matmul& /*each*/) -> std::string { return "matmul"; },
      [](const graph::Convolution& /*each*/) -> std::string { return "convolution"; },
      [](const graph::Attention& /*each*/) -> std::string { return "attention"; },
      [](const graph::Table& /*each*/) -> std::string { return "table"; });
}

const DataType* Node::type() const {
  if (const auto* pointwise = as<graph::Pointwise>()) return data_type(pointwise->type);
  if (operands.empty()) return result.type;
  return match(operands[0], [](const auto& first) { return first.type; });
}

Indices Node::extents() const {
  if (as<graph::Reduce>() != nullptr) return view(0).sizes;
  Indices sizes = result.sizes;
  if (as<graph::Scatter>() != nullptr) sizes.resize(sizes.size() - (operands.size() - 1));
  return sizes;
}

std::vector<size_t> Node::reads() const {
  std::vector<size_t> storages = foreign_storages;
  for (const Operand& operand : operands) {
    const View* view = std::get_if<View>(&operand);
    if (view != nullptr && !contains(storages, view->storage)) storages.push_back(view->storage);
  }
  return storages;
}

bool Graph::writes_whole(const Node& node) const {
  if (node.is_foreign() || node.as<graph::Scatter>() != nullptr) return false;
  const View& result = node.result;
  const Storage& storage = storages[result.storage];
  return result.offset == 0 && result.type->bytes == storage.type->bytes && result.is_dense() &&
         product(result.sizes) == storage.elements;
}

void Graph::append_added_storages(std::vector<trace::Storage>& traced) const {
  while (traced.size() < storages.size()) {
    const Storage& storage = storages[traced.size()];
    trace::Storage added = traced[storage.traced];
    added.parameter.clear();
    if (storage.own_layout) {
      added.bytes = (storage.elements * storage.type->bytes).formula().text();
      added.layout = storage.own_layout;
    }
    traced.push_back(std::move(added));
  }
  for (size_t i = 0; i < storages.size(); ++i) traced[i].weight = storages[i].weight;
}

Graph make_graph(const std::vector<trace::Step>& steps, const std::vector<trace::Storage>& storages,
                 Sizes sizes, const std::vector<size_t>& results) {
  Graph graph{std::move(sizes)};
  for (const trace::Storage& traced : storages) {
    Storage storage{
        .name = last_identifier(traced.parameter),
        .is_visible = !traced.parameter.empty(),
        .is_allocated = !traced.bytes.empty(),
        .is_aligned = traced.parameter.empty() || traced.weight || traced.alignment >= 16,
        .weight = traced.weight,
        .traced = graph.storages.size()};
    if (const auto& layout = traced.layout) {
      storage.type = data_type(layout->type);
      storage.elements = product(graph.sizes.indices(layout->sizes));
      const View whole{0, storage.type, 0, graph.sizes.indices(layout->sizes),
                       graph.sizes.indices(layout->strides, storage.elements)};
      if (whole.is_dense() && std::ranges::is_sorted(whole.memory_order()))
        storage.row_major_sizes = whole.sizes;
      // With gaps, it has more elements than any dense view of these sizes can cover.
      if (!whole.is_dense()) {
        storage.elements = whole.address([&] {
          Indices last;
          for (const Index& size : whole.sizes) last.push_back(size - 1);
          return last;
        }()) + 1;
      }
    }
    graph.storages.push_back(std::move(storage));
  }
  for (const size_t result : results) graph.storages.at(result).is_visible = true;
  std::set<size_t> in_tables;
  for (const trace::Step& step : steps) {
    Node node{{std::shared_ptr<void>(), &step}};
    std::vector<size_t>& foreign = node.foreign_storages;
    match(
        step, [&](const trace::KernelCall& call) { add_storages(call.arguments, foreign); },
        [&](const trace::OperatorCall& call) { add_storages(call.arguments, foreign); },
        [&](const trace::Fill& fill) { foreign = {fill.target.storage}; },
        [&](const trace::Copy& copy) { foreign = {copy.source.storage, copy.target.storage}; },
        [&](const graph::Operation& operation) { read_operation(operation, node, graph); });
    // Once its address is in a table, any launch may use a storage.
    for (const size_t storage : foreign) {
      if (storages.at(storage).is_in_table) in_tables.insert(storage);
    }
    if (node.is_foreign()) foreign.insert(foreign.end(), in_tables.begin(), in_tables.end());
    for (const size_t storage : foreign) graph.storages.at(storage).is_foreign = true;
    if (node.is_foreign() || !contains(node.result.sizes, Index(0)))
      graph.nodes.push_back(std::move(node));
  }
  return graph;
}

int64_t ProductSizes::typical_tiles(int64_t height, int64_t width) const {
  const auto count = [](const Index& size, int64_t block) {
    return std::clamp<int64_t>((size.typical() + block - 1) / block, 1, 1 << 20);
  };
  return count(batches, 1) * count(rows, height) * count(columns, width);
}

ProductSizes product_sizes(const Node& node) {
  const Indices& sizes = node.result.sizes;
  const View& right = node.view(1);
  if (node.as<graph::Convolution>() != nullptr) {
    return {sizes[1], sizes[0] * product({sizes.begin() + 3, sizes.end()}), sizes[2],
            product({right.sizes.begin() + 2, right.sizes.end()})};
  }
  ProductSizes result{1, sizes[sizes.size() - 2], sizes.back(), node.view(0).sizes.back()};
  // A batch axis along which one operand stays the same only adds rows or columns.
  for (size_t axis = 0; axis + 2 < sizes.size(); ++axis) {
    Index& count = right.strides[axis] == 0          ? result.rows
                   : node.view(0).strides[axis] == 0 ? result.columns
                                                     : result.batches;
    count = count * sizes[axis];
  }
  return result;
}

bool has_plain_scale(const Node& attention) {
  const expr::Expr& scale = std::get<Number>(attention.operands.at(3)).formula;
  const double* number = scale.is_literal() ? std::get_if<double>(&scale.value()) : nullptr;
  return attention.operands.size() == 4 && number != nullptr && *number > 1e-9 && *number < 1e9;
}

Strings formula_texts(const Indices& sizes) {
  return map_to_strings(sizes, [](const Index& size) { return size.formula().text(); });
}

std::string node_text(const Node& node) {
  std::string text = match(
      *node.step, [](const trace::KernelCall& call) { return call.language + " " + call.name; },
      [](const trace::Fill& /*fill*/) { return std::string("fill"); },
      [](const trace::Copy& /*copy*/) { return std::string("copy"); },
      [](const trace::OperatorCall& call) { return "operator " + call.name; },
      [&](const graph::Operation& /*operation*/) {
        return fmt::format("{} = {} {}[{}] {}", operand_text(node.result), node.name(),
                           node.result.type->name, sizes_text(node.extents()),
                           join(map_to_strings(node.operands, operand_text), ", "));
      });
  if (const auto* reduce = node.as<graph::Reduce>())
    text += fmt::format(" over {}", fmt::join(reduce->axes, ", "));
  const Strings ids = map_to_strings(node.candidates, [](const Candidate& c) { return c.id; });
  return "  " + text + (ids.empty() ? "" : " {" + join(ids, ", ") + "}") + "\n";
}

}  // namespace precast::compiler
