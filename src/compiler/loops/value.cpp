#include "compiler/loops/value.hpp"

#include <stdexcept>
#include <unordered_set>

#include "compiler/loops/functions.hpp"

namespace precast::compiler {
namespace {

using Kind = Value::Kind;

// Below this, sums and products of two indices cannot overflow.
constexpr long double largest_index = 0x1p62L;

const Value* truth_value(bool truth) {
  return number_value(expr::Expr::boolean(truth), data_type("i1"));
}

std::optional<bool> truth_of(const Value* value) {
  if (value->kind != Kind::number || value->type != data_type("i1")) return std::nullopt;
  const expr::Expr truth = expr::truth(value->number);
  return truth.is_literal() ? std::optional(truth.is(true)) : std::nullopt;
}

// Returns the result of a comparison, if the ranges of the indices decide it.
const Value* decide(std::string_view function, const Index& difference) {
  const bool is_above = (difference - 1).is_nonnegative();
  const bool is_below = (difference * -1 - 1).is_nonnegative();
  if (function == "eq" || function == "ne") {
    if (difference == 0) return truth_value(function == "eq");
    return is_above || is_below ? truth_value(function == "ne") : nullptr;
  }
  if (function == "lt" || function == "ge") {
    if (difference.is_nonnegative()) return truth_value(function == "ge");
    return is_below ? truth_value(function == "lt") : nullptr;
  }
  if ((difference * -1).is_nonnegative()) return truth_value(function == "le");
  return is_above ? truth_value(function == "gt") : nullptr;
}

const Value* fold_indices(const std::string& function, const Index& a, const Index& b) {
  if (find_function(function)->gives_bool) return decide(function, a - b);
  if (a.magnitude() + b.magnitude() > largest_index) return nullptr;
  if (function == "add") return index_value(a + b);
  if (function == "sub") return index_value(a - b);
  if (function == "mul" && a.magnitude() * b.magnitude() < largest_index) return index_value(a * b);
  if (function == "max" || function == "min") {
    if ((a - b).is_nonnegative()) return index_value(function == "max" ? a : b);
    if ((b - a).is_nonnegative()) return index_value(function == "max" ? b : a);
  }
  if ((function == "quotient" || function == "rest") && a.is_nonnegative() && b.is_size() &&
      b.range().low >= 1)
    return index_value(function == "rest" ? remainder(a, b) : quotient(a, b));
  return nullptr;
}

const Value* fold_call(const Value& call) {
  const Values& operands = call.operands;
  if (operands.size() == 2 && operands[0]->kind == Kind::index && operands[1]->kind == Kind::index)
    return fold_indices(call.function, operands[0]->index, operands[1]->index);
  if (call.function == "mul") {
    for (const size_t side : {0U, 1U}) {
      const Value& factor = *operands[side];
      if (factor.kind == Kind::number && (factor.number.is(int64_t{1}) || factor.number.is(1.0)))
        return operands[1 - side];
    }
  }
  if (call.function == "where") {
    if (const std::optional<bool> truth = truth_of(operands[0])) return operands[*truth ? 1 : 2];
  }
  if (call.function == "and" || call.function == "or") {
    for (const size_t side : {0U, 1U}) {
      if (const std::optional<bool> truth = truth_of(operands[side]))
        return operands[*truth == (call.function == "or") ? side : 1 - side];
    }
  }
  return nullptr;
}

const Value* fold(const Value& value) {
  if (value.kind == Kind::call) return fold_call(value);
  if (value.kind != Kind::cast && value.kind != Kind::bitcast) return nullptr;
  const Value* operand = value.operands[0];
  if (operand->type == value.type) return operand;
  if (const std::optional<bool> truth = truth_of(operand);
      truth && value.kind == Kind::cast && value.type == register_type(value.type))
    return number_value(expr::Expr::integer(*truth ? 1 : 0), value.type);
  // Widening a half type is exact, so narrowing it again changes nothing.
  const bool is_undone =
      operand->kind == value.kind && operand->operands[0]->type == value.type &&
      (value.kind == Kind::bitcast || operand->type == register_type(value.type));
  return is_undone ? operand->operands[0] : nullptr;
}

Index bounded_index(const Value* value, const Index& extent) {
  if (value->kind == Kind::index && is_within(value->index, extent)) return value->index;
  return Index::bounded(value, value->hash, extent);
}

}  // namespace

const Value* make_value(Value value) {
  if (value.kind == Kind::load && !value.operands.empty() && truth_of(value.operands[0]) == true)
    value.operands.clear();
  if (const Value* simpler = fold(value)) return simpler;
  static std::unordered_multimap<uint64_t, Value> values;
  const std::hash<std::string_view> hash_text;
  // The node and the storage are left out, so that the terms of an index have the same order in
  // every layer of a model.
  value.hash = combine_hashes(hash_text(value.function) + static_cast<uint64_t>(value.kind),
                              hash_text(value.type->name) ^ hash_text(value.number.text()));
  value.hash = combine_hashes(value.hash, value.index.hash());
  uint64_t key = combine_hashes(value.storage, value.node);
  for (const Value* operand : value.operands)
    value.hash = combine_hashes(value.hash, operand->hash);
  for (const Value* input : inputs_of(value))
    key = combine_hashes(key, std::hash<const Value*>()(input));
  key = combine_hashes(key, value.hash);
  for (auto [at, end] = values.equal_range(key); at != end; ++at) {
    const Value& other = at->second;
    if (other.kind == value.kind && other.type == value.type && other.operands == value.operands &&
        other.function == value.function && other.number == value.number &&
        other.index == value.index && other.storage == value.storage && other.node == value.node)
      return &other;
  }
  return &values.emplace(key, std::move(value))->second;
}

const Value* number_value(const expr::Expr& number, const DataType* type) {
  return make_value({.kind = Kind::number, .type = type, .number = number});
}

const Value* index_value(const Index& index) {
  return make_value({.kind = Kind::index, .type = data_type("i64"), .index = index});
}

const DataType* register_type(const DataType* type) {
  return type->kind == DataType::Kind::floating && type->bytes == 2 ? data_type("fp32") : type;
}

const DataType* accumulator_type(const DataType* type) {
  return type->kind != DataType::Kind::floating && type->bytes < 4 ? data_type("i32")
                                                                   : register_type(type);
}

const Value* cast_value(const Value* value, const DataType* type) {
  if (value->type == type) return value;
  if (value->type != register_type(value->type) && type != register_type(value->type))
    return cast_value(cast_value(value, register_type(value->type)), type);
  if (type != register_type(type)) value = cast_value(value, register_type(type));
  // A negative float wraps around in a narrow integer type, where a GPU's conversion saturates.
  if (value->type->kind == DataType::Kind::floating && type->is_integer() && type->bytes < 4)
    value = cast_value(value, data_type("i64"));
  return make_value({.kind = Kind::cast, .type = type, .operands = {value}});
}

const Value* call_value(std::string function, Values operands, size_t node) {
  const Function* known = find_function(function);
  if (known == nullptr) throw std::logic_error("there is no scalar function " + function);
  const DataType* type = known->gives_bool ? data_type("i1") : operands.back()->type;
  return make_value({.kind = Kind::call,
                     .type = type,
                     .operands = std::move(operands),
                     .function = std::move(function),
                     .node = node});
}

const Value* both(const Value* a, const Value* b) {
  if (a == nullptr || truth_of(a) == true) return b != nullptr && truth_of(b) == true ? nullptr : b;
  return b == nullptr || a == b ? a : call_value("and", {a, b});
}

Coordinate check_coordinate(const Value* value, const Index& extent) {
  value = cast_value(value, data_type("i64"));
  return {bounded_index(value, extent), both(call_value("ge", {value, index_value(0)}),
                                             call_value("lt", {value, index_value(extent)}))};
}

const Value* Rewriter::operator()(const Value* value) {
  if (value == nullptr) return nullptr;
  if (const auto found = done_.find(value); found != done_.end()) return found->second;
  Value copy = *value;
  for (const Value*& operand : copy.operands) operand = (*this)(operand);
  copy.index = (*this)(copy.index);
  const Value* result = make_value(std::move(copy));
  if (value->kind == Kind::load && rewrite_load_) result = rewrite_load_(result);
  return done_[value] = result;
}

Index Rewriter::operator()(const Index& index) {
  return index.substituted([&](const Atom& atom) {
    if (atom.kind == Atom::Kind::bounded) return bounded_index((*this)(atom.value), atom.extent);
    return axes_.empty() ? atom.index() : axes_.at(atom.axis);
  });
}

Values values_in(const Index& index) {
  Values values;
  index.for_each_atom([&](const Atom& atom) {
    if (atom.value != nullptr) values.push_back(atom.value);
  });
  return values;
}

Values inputs_of(const Value& value) {
  Values inputs = values_in(value.index);
  inputs.insert(inputs.end(), value.operands.begin(), value.operands.end());
  return inputs;
}

Values all_values(const Values& roots) {
  Values order;
  std::unordered_set<const Value*> seen{nullptr};
  const std::function<void(const Value*)> visit = [&](const Value* value) {
    if (!seen.insert(value).second) return;
    for (const Value* input : inputs_of(*value)) visit(input);
    order.push_back(value);
  };
  for (const Value* root : roots) visit(root);
  return order;
}

}  // namespace precast::compiler
