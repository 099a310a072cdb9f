#include "emit/c/formula_table.hpp"

#include "program/decision_tree.hpp"
#include "program/workspace.hpp"

namespace precast::emit {
namespace {

using expr::Op;
using expr::Type;

const std::map<Op, RtOperator>& table_operators(Type operand_type) {
  static const std::map<Op, RtOperator> for_integers{
      {Op::add, RT_OP_ADD},
      {Op::subtract, RT_OP_SUBTRACT},
      {Op::multiply, RT_OP_MULTIPLY},
      {Op::divide, RT_OP_DIVIDE},
      {Op::floor_divide, RT_OP_FLOOR_DIVIDE},
      {Op::modulo, RT_OP_MODULO},
      {Op::truncating_divide, RT_OP_TRUNCATING_DIVIDE},
      {Op::truncating_modulo, RT_OP_TRUNCATING_MODULO},
      {Op::cdiv, RT_OP_CDIV},
      {Op::power, RT_OP_POWER},
      {Op::shift_left, RT_OP_SHIFT_LEFT},
      {Op::shift_right, RT_OP_SHIFT_RIGHT},
      {Op::bit_and, RT_OP_AND},
      {Op::bit_or, RT_OP_OR},
      {Op::bit_xor, RT_OP_XOR},
      {Op::min, RT_OP_MIN},
      {Op::max, RT_OP_MAX},
      {Op::equal, RT_OP_EQUAL},
      {Op::less, RT_OP_LESS},
      {Op::less_equal, RT_OP_LESS_EQUAL},
      {Op::abs, RT_OP_ABS},
      {Op::next_pow2, RT_OP_NEXT_POW2},
      {Op::to_float, RT_OP_TO_FLOAT},
  };
  static const std::map<Op, RtOperator> for_floats{
      {Op::add, RT_OP_FLOAT_ADD},
      {Op::subtract, RT_OP_FLOAT_SUBTRACT},
      {Op::multiply, RT_OP_FLOAT_MULTIPLY},
      {Op::divide, RT_OP_FLOAT_DIVIDE},
      {Op::floor_divide, RT_OP_FLOAT_FLOOR_DIVIDE},
      {Op::modulo, RT_OP_FLOAT_MODULO},
      {Op::min, RT_OP_FLOAT_MIN},
      {Op::max, RT_OP_FLOAT_MAX},
      {Op::equal, RT_OP_FLOAT_EQUAL},
      {Op::less, RT_OP_FLOAT_LESS},
      {Op::less_equal, RT_OP_FLOAT_LESS_EQUAL},
      {Op::to_int, RT_OP_TO_INT},
  };
  return operand_type == Type::real ? for_floats : for_integers;
}

// None is a null pointer.
uint64_t literal_bits(const Expr& e) {
  if (e.type() == Type::real) return rt_float_bits(std::get<double>(e.value()));
  if (e.type() == Type::integer) return static_cast<uint64_t>(e.as_integer());
  return e.is(true) ? 1 : 0;
}

bool has_long_lists(const Variant& variant) {
  return variant.steps.size() > most_steps_written_out ||
         variant.temporaries.size() > most_values_written_out ||
         variant.guard.size() > std::min(most_nested_tests, most_values_written_out);
}

}  // namespace

bool may_have_tables(const Library& library) {
  return std::any_of(library.programs.begin(), library.programs.end(), [](const Program& program) {
    if (program.is_function && program.parameters.size() > most_values_written_out) return true;
    return std::any_of(program.variants.begin(), program.variants.end(), [](const auto& each) {
      return std::any_of(each.second.begin(), each.second.end(), has_long_lists);
    });
  });
}

std::string write_table(std::string_view type, std::string_view name, const Strings& rows,
                        CodeWriter& out) {
  if (rows.empty()) return "NULL";
  out.open("static const {} {}[] =", type, name);
  for (const std::string& row : rows) out.line("{},", row);
  out.close(";");
  return std::string(name);
}

FormulaTable::FormulaTable(const Program& program)
    : first_result_(RT_SLOT_FIRST_PARAMETER),
      variables_{{device_sm_count().text(), RT_SLOT_SM_COUNT},
                 {device_shared_memory().text(), RT_SLOT_SHARED_MEMORY}} {
  for (const Parameter& parameter : program.parameters)
    variables_[parameter.name] = first_result_++;
}

FormulaTable::Slot FormulaTable::slot_of(const Expr& e) {
  if (const auto known = by_text_.find(e.text()); known != by_text_.end()) return known->second;
  const Slot slot = translate(e);
  by_text_.emplace(e.text(), slot);
  return slot;
}

FormulaTable::Slot FormulaTable::bits_of(const Expr& e) {
  if (e.op() != Op::variable) return slot_of(e);
  const Slot slot = variables_.at(e.text());
  reads_device_ |= slot < RT_SLOT_FIRST_PARAMETER;
  return slot;
}

FormulaTable::Slot FormulaTable::constant(uint64_t bits) {
  return apply(RT_OP_CONSTANT, static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32));
}

FormulaTable::Slot FormulaTable::apply(RtOperator code, Slot left, Slot right) {
  const RtOperation operation{static_cast<uint32_t>(code), left, right};
  const auto [known, is_new] =
      by_operation_.try_emplace({operation.code, left, right}, slot_count());
  if (is_new) operations_.push_back(operation);
  return known->second;
}

FormulaTable::Slot FormulaTable::all_of(const Exprs& conditions) {
  Slot all = constant(1);
  for (const Expr& condition : conditions) all = apply(RT_OP_IF, all, slot_of(condition));
  return all;
}

FormulaTable::Slot FormulaTable::either(Slot first, Slot second) {
  return apply(RT_OP_OR, first, apply(RT_OP_IF, negation(first), second));
}

FormulaTable::Slot FormulaTable::lay_out(const std::vector<Temporary>& temporaries) {
  constexpr uint64_t alignment = 256;
  std::vector<Slot> ends;
  std::vector<bool> is_on_top(temporaries.size(), true);
  for (size_t i = 0; i < temporaries.size(); ++i) {
    std::vector<Slot> ends_below;
    for (const size_t below : temporaries_below(temporaries, i)) {
      ends_below.push_back(ends[below]);
      is_on_top[below] = false;
    }
    const Slot start = variables_[temporaries[i].name] = largest(std::move(ends_below));
    const Slot bytes = slot_of(temporaries[i].bytes);
    ends.push_back(apply(RT_OP_ADD, start, apply(RT_OP_ROUND_UP, bytes, constant(alignment))));
  }
  std::vector<Slot> ends_on_top;
  for (size_t i = 0; i < ends.size(); ++i) {
    if (is_on_top[i]) ends_on_top.push_back(ends[i]);
  }
  return largest(std::move(ends_on_top));
}

std::string FormulaTable::write(CodeWriter& out) const {
  const Strings rows = map_to_strings(operations_, [](const RtOperation& operation) {
    return fmt::format("{{{}, {}, {}}}", operation.code, operation.left, operation.right);
  });
  return fmt::format("{{{}, {}, {}}}", write_table("RtOperation", "operations", rows, out),
                     rows.size(), reads_device_);
}

// Operands are translated in statements of their own, so that the order of the rows does not depend
// on the compiler that built the tool.
FormulaTable::Slot FormulaTable::translate(const Expr& e) {
  if (e.is_literal()) return constant(literal_bits(e));
  if (e.op() == Op::variable)
    return e.variable().is_u64 ? apply(RT_OP_FROM_UNSIGNED, bits_of(e)) : bits_of(e);
  if (e.type() == Type::pointer) return address(e);
  if (expr::is_comparison(e.op())) return comparison(e);
  const Slot first = e.op() == Op::aligned ? bits_of(e[0]) : slot_of(e[0]);
  switch (e.op()) {
    case Op::aligned: return apply(RT_OP_ALIGNED, first, slot_of(e[1]));
    case Op::is_none:
    case Op::logical_not: return negation(first);
    case Op::logical_and: return apply(RT_OP_IF, first, slot_of(e[1]));
    case Op::logical_or: return either(first, slot_of(e[1]));
    case Op::conditional: {
      const Slot then = apply(RT_OP_IF, first, slot_of(e[1]));
      const Slot otherwise = slot_of(e[2]);
      return apply(RT_OP_OR, then, apply(RT_OP_IF, negation(first), otherwise));
    }
    default: return arithmetic(e);
  }
}

FormulaTable::Slot FormulaTable::arithmetic(const Expr& e) {
  const Slot first = slot_of(e[0]);
  const Type type = e[0].type();
  if (type == Type::boolean && e.op() == Op::to_int) return first;
  if (type == Type::real && e.op() == Op::abs)
    return apply(RT_OP_AND, first, constant(~RT_SIGN_BIT));
  if (type == Type::real && e.op() == Op::negate)
    return apply(RT_OP_XOR, first, constant(RT_SIGN_BIT));
  if (e.op() == Op::negate) return apply(RT_OP_SUBTRACT, constant(0), first);
  if (e.op() == Op::invert) return apply(RT_OP_XOR, first, constant(UINT64_MAX));
  return apply(table_operators(type).at(e.op()), first, slot_of(e.operands().back()));
}

FormulaTable::Slot FormulaTable::comparison(const Expr& e) {
  Slot left = slot_of(e[0]);
  Slot right = slot_of(e[1]);
  if (e[0].type() == Type::integer && e[1].type() == Type::real) {
    left = apply(RT_OP_COMPARE_MIXED, left, right);
    right = constant(0);
  } else if (e[0].type() == Type::real && e[1].type() == Type::integer) {
    right = apply(RT_OP_COMPARE_MIXED, right, left);
    left = constant(0);
  }
  const auto& operators = table_operators(std::max(e[0].type(), e[1].type()));
  switch (e.op()) {
    case Op::not_equal: return negation(apply(operators.at(Op::equal), left, right));
    case Op::greater: return apply(operators.at(Op::less), right, left);
    case Op::greater_equal: return apply(operators.at(Op::less_equal), right, left);
    default: return apply(operators.at(e.op()), left, right);
  }
}

FormulaTable::Slot FormulaTable::address(const Expr& e) {
  const Slot base = slot_of(e[0]);
  Slot bytes = slot_of(e[1]);
  if (const int64_t unit = expr::base_of(e).pointee_bytes; unit != 1)
    bytes = apply(RT_OP_MULTIPLY, bytes, constant(static_cast<uint64_t>(unit)));
  return apply(e.op() == Op::add ? RT_OP_ADD_TO_ADDRESS : RT_OP_SUBTRACT_FROM_ADDRESS, base, bytes);
}

FormulaTable::Slot FormulaTable::largest(std::vector<Slot> sizes) {
  if (sizes.empty()) return constant(0);
  std::sort(sizes.begin(), sizes.end());
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  Slot most = sizes.front();
  for (size_t i = 1; i < sizes.size(); ++i) most = apply(RT_OP_MAX, most, sizes[i]);
  return most;
}

}  // namespace precast::emit
