// Expressions as a table for runtime/operations.h. Each distinct value is computed once.
#pragma once

#include <runtime/operations.h>

#include <unordered_map>

#include "emit/c/code.hpp"

namespace precast::emit {

// A compiler takes many milliseconds for each item that is written out as code, and that time
// grows with the function's length. Lists longer than these limits become tables.
constexpr size_t most_steps_written_out = 16;
constexpr size_t most_values_written_out = 64;  // temporaries, conditions or tensors

// Whether the library needs runtime/step_tables.h.
bool may_have_tables(const Library& library);

// Defines a static array, unless there are no rows. Returns its name, or else "NULL".
std::string write_table(std::string_view type, std::string_view name, const Strings& rows,
                        CodeWriter& out);

class FormulaTable {
 public:
  using Slot = uint32_t;

  explicit FormulaTable(const Program& program);

  Slot slot_of(const Expr& e);
  // Like `slot_of`, but a variable keeps the bits that were passed, so a u64 cannot overflow.
  Slot bits_of(const Expr& e);
  Slot constant(uint64_t bits);
  Slot apply(RtOperator code, Slot left, Slot right);
  Slot apply(RtOperator code, Slot operand) { return apply(code, operand, operand); }
  // These short-circuit, as `and` and `or` do.
  Slot all_of(const Exprs& conditions);
  Slot either(Slot first, Slot second);
  // Returns the slot of the workspace's size. After this, a temporary's address is its offset.
  Slot lay_out(const std::vector<Temporary>& temporaries);

  [[nodiscard]] const std::vector<RtOperation>& operations() const { return operations_; }
  [[nodiscard]] Slot slot_count() const {
    return first_result_ + static_cast<Slot>(operations_.size());
  }
  // Defines `operations`, and returns the initializer of an RtFormulas.
  std::string write(CodeWriter& out) const;

 private:
  Slot translate(const Expr& e);
  Slot comparison(const Expr& e);
  Slot address(const Expr& e);
  Slot arithmetic(const Expr& e);
  Slot negation(Slot condition) { return apply(RT_OP_EQUAL, condition, constant(0)); }
  Slot largest(std::vector<Slot> sizes);

  Slot first_result_;
  bool reads_device_ = false;
  std::unordered_map<std::string, Slot> variables_;
  std::unordered_map<std::string, Slot> by_text_;
  std::map<std::array<uint32_t, 3>, Slot> by_operation_;
  std::vector<RtOperation> operations_;
};

}  // namespace precast::emit
