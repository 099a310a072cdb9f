// Writes a nest in TileLang. Each thread computes one element, or reduces one row.
#include <fmt/format.h>

#include "compiler/codegen/kernels.hpp"
#include "compiler/loops/functions.hpp"

namespace precast::compiler {
namespace {

constexpr int64_t threads = 128;
constexpr int64_t elements_per_thread = 8;

std::string tilelang_type(const DataType* type) {
  if (type->kind == DataType::Kind::boolean) return "bool";
  if (type->name == "bf16") return "bfloat16";
  const char* stem = type->kind == DataType::Kind::floating ? "float"
                     : type->name[0] == 'u'                 ? "uint"
                                                            : "int";
  return fmt::format("{}{}", stem, 8 * type->bytes);
}

std::string constant_text(const std::string& literal, const DataType* type) {
  return fmt::format("T.Cast('{}', {})", tilelang_type(type),
                     type == data_type("fp64") ? "T.float64(" + literal + ")" : literal);
}

class TileLangWriter {
 public:
  explicit TileLangWriter(Source& source) : source_(source), tiled_(source.tiled()) {}

  // Returns the number of blocks.
  int64_t write() {
    const bool is_pointwise = tiled_.nest.kind == Nest::Kind::pointwise;
    const int64_t count =
        tiled_.size(is_pointwise ? Role::column : Role::row).constant().value_or(0);
    const int64_t block = is_pointwise ? threads * elements_per_thread : threads;
    source_.indent(2);
    if (is_pointwise) {
      open(fmt::format("for lane in T.Parallel({}):", block));
    } else {
      source_.line("lane = T.get_thread_binding()");
    }
    source_.line(
        fmt::format("row = {} * {} + lane", is_wide() ? "T.Cast('int64', tile)" : "tile", block));
    open(fmt::format("if row < {}:", count));
    for (const Value* value : tiled_.nest.values()) {
      if (value->kind == Value::Kind::combine) reduce(*value);
    }
    store(true);
    store(false);
    return (count + block - 1) / block;
  }

 private:
  [[nodiscard]] bool is_wide() const {
    return tiled_.has_wide_loops ||
           std::ranges::any_of(tiled_.nest.accesses(), &Index::is_wide, &Access::index);
  }

  void open(const std::string& heading) {
    source_.line(heading);
    source_.indent(1);
  }

  void loop(const std::function<void()>& body) {
    open(fmt::format("for column in T.serial({}):", source_.size(tiled_.size(Role::reduced))));
    const auto outer = known_;
    body();
    known_ = outer;
    source_.indent(-1);
  }

  void store(bool is_per_term) {
    std::vector<const Store*> stores;
    for (const Store& each : tiled_.nest.stores) {
      bool varies = false;
      each.index.for_each_atom([&](const Atom& atom) {
        varies |= atom.kind == Atom::Kind::loop && atom.axis == static_cast<size_t>(Role::reduced);
      });
      if (varies == is_per_term) stores.push_back(&each);
    }
    const auto write_all = [&] {
      Strings lines;
      for (const Store* each : stores)
        lines.push_back(element(each->storage, each->value->type, each->index) + " = " +
                        text_of(each->value));
      for (const std::string& line : lines) source_.line(line);
    };
    if (!is_per_term) return write_all();
    if (!stores.empty()) loop(write_all);
  }

  std::string variable(const std::string& stem, const std::string& literal, const DataType* type) {
    const std::string name =
        source_.let(stem, fmt::format("T.alloc_local((1,), '{}')", tilelang_type(type)));
    source_.line(fmt::format("{}[0] = {}", name, constant_text(literal, type)));
    return name + "[0]";
  }

  void reduce(const Value& value) {
    const std::string& name = value.function;
    const DataType* type = value.operands[0]->type;
    const bool is_max = name.ends_with("max");
    std::string identity = is_max ? "float('-inf')" : "float('inf')";
    if (type->is_integer()) identity = std::to_string(is_max ? type->lowest() : type->highest());
    if (name == "sum" || name == "prod") identity = name == "sum" ? "0" : "1";
    const std::string total = variable(source_.stem_of(value), identity, type);
    const bool has_position = value.operands.size() > 1;
    const std::string best =
        has_position ? variable("position", std::to_string(INT64_MAX), value.type) : total;
    loop([&] {
      const std::string term = text_of(value.operands[0]);
      if (!has_position) {
        const std::string function = name == "sum"    ? "add"
                                     : name == "prod" ? "mul"
                                                      : name.substr(1);
        return source_.line(total + " = " +
                            fill_in(find_function(function)->tilelang, {total, term}, ""));
      }
      const Strings texts{term, total, text_of(value.operands[1]), best};
      open(fill_in(
          fmt::format("if T.if_then_else(({{0}} == {{1}}) | (({{0}} != {{0}}) & ({{1}} != {{1}})), "
                      "{{2}} < {{3}}, ({{0}} {} {{1}}) | ({{0}} != {{0}})):",
                      is_max ? '>' : '<'),
          texts, ""));
      source_.line(total + " = " + term);
      source_.line(best + " = " + texts[2]);
      source_.indent(-1);
    });
    known_[&value] = best;
  }

  std::string atom_text(const Atom& atom) {
    if (atom.kind == Atom::Kind::loop)
      return atom.axis == static_cast<size_t>(Role::reduced) ? "column" : "row";
    if (atom.kind == Atom::Kind::bounded) return as_operand(text_of(atom.value));
    return fmt::format("({} {} {})", as_operand(index_text(atom.operand)),
                       atom.kind == Atom::Kind::quotient ? "//" : "%", source_.size(atom.extent));
  }

  std::string index_text(const Index& index) {
    Strings terms;
    for (const auto& [term, stride] : index.strides()) {
      Strings factors =
          map_to_strings(term.atoms, [&](const Atom* atom) { return atom_text(*atom); });
      if (stride != 1) factors.push_back(source_.size(stride));
      terms.push_back(join(factors, " * "));
    }
    if (index.offset() != 0 || terms.empty()) terms.push_back(source_.size(index.offset()));
    return join(terms, " + ");
  }

  std::string element(size_t storage, const DataType* type, const Index& index) {
    if (type != source_.graph().storages[storage].type)
      throw failure("a TileLang kernel cannot view a tensor as another type",
                    "use --tile-backend triton");
    return fmt::format("{}[{}]", source_.pointer(storage), index_text(index));
  }

  std::string call_text(const Value& value) {
    std::string pattern(find_function(value.function)->tilelang);
    if (value.type == data_type("i1") && value.function == "not") pattern = "T.Not({0})";
    if (value.node != no_node) {
      const Node& node = source_.graph().nodes[value.node];
      if (node.name() == value.function && !node.candidates.front().expression.empty())
        pattern = node.candidates.front().expression;
    }
    return fill_in(pattern,
                   map_to_strings(value.operands, [&](const Value* each) { return text_of(each); }),
                   tilelang_type(value.type));
  }

  std::string text_of(const Value* value) {
    if (const auto found = known_.find(value); found != known_.end()) return found->second;
    const std::string type = tilelang_type(value->type);
    std::string text;
    switch (value->kind) {
      case Value::Kind::number:
        return constant_text(literal_text(value->number, value->type), value->type);
      case Value::Kind::index: return constant_text(index_text(value->index), value->type);
      case Value::Kind::cast:
        if (type == "bool") return as_operand(text_of(value->operands[0])) + " != 0";
        return fmt::format("T.Cast('{}', {})", type, text_of(value->operands[0]));
      case Value::Kind::bitcast:
        return fmt::format("T.reinterpret({}, '{}')", text_of(value->operands[0]), type);
      case Value::Kind::load:
        text = element(value->storage, value->type, value->index);
        if (!value->operands.empty())
          text = fmt::format("T.if_then_else({}, {}, {})", text_of(value->operands[0]), text,
                             constant_text("0", value->type));
        break;
      case Value::Kind::call: text = call_text(*value); break;
      case Value::Kind::combine: throw std::logic_error("a result is used before it is computed");
    }
    return known_[value] = source_.let(source_.stem_of(*value), text);
  }

  Source& source_;
  const Tiled& tiled_;
  std::map<const Value*, std::string> known_;
};

}  // namespace

Kernel write_tilelang(Source& source) {
  const int64_t blocks = TileLangWriter(source).write();
  const auto parameters = source.parameters();
  const Strings tensors =
      map_to_strings(parameters, [&](const messages::templates::Parameter& parameter) {
        const auto& pointer = std::get<messages::templates::PointerParameter>(parameter);
        const Storage& storage = source.graph().storages[pointer.storage];
        return fmt::format("{}: T.Tensor(({},), '{}')", pointer.name,
                           storage.elements.formula().text(), tilelang_type(storage.type));
      });
  return {
      .text = fmt::format("{}@tilelang.jit\ndef {}():\n    @T.prim_func\n    def main({}):\n"
                          "        with T.Kernel({}, threads={}) as tile:\n{}\n    return main\n",
                          source.comments(), name_placeholder, join(tensors, ", "), blocks, threads,
                          source.body()),
      .parameters = parameters,
      .grid = "1",
      .options = {},
      .uses_dot = false};
}

}  // namespace precast::compiler
