// The scalar body of a loop nest, as a graph of values.
//
// Values never change, and are shared and never freed. So equal values have one address.
#pragma once

#include <functional>
#include <unordered_map>

#include "compiler/graph/index.hpp"
#include "program/types.hpp"

namespace precast::compiler {

using Values = std::vector<const Value*>;

constexpr size_t no_node = SIZE_MAX;

struct Value {
  enum class Kind {
    number,   // a literal, or a formula of the call's scalars
    index,    // an i64
    load,     // its operand, if it has one, is a guard; where that is false, it is undefined
    cast,     // to `type`
    bitcast,  // to `type`, which has the same size
    call,     // of a scalar function
    combine,  // of its operands over the nest's inner axes: a reduction, a scan or a product
  };

  Kind kind;
  const DataType* type;
  Values operands{};
  std::string function{};  // of a call or a combination
  expr::Expr number{};
  Index index{};  // for a load, the element of its storage
  size_t storage = 0;
  size_t node = no_node;  // the node of the graph that it is the result of
  uint64_t hash = 0;
};

// Returns the shared copy of the value, or a simpler value that is equal to it.
const Value* make_value(Value value);

const Value* number_value(const expr::Expr& number, const DataType* type);
const Value* index_value(const Index& index);
// Converts as PyTorch does.
const Value* cast_value(const Value* value, const DataType* type);
const Value* call_value(std::string function, Values operands, size_t node = no_node);
// Returns `a and b`. Null stands for true.
const Value* both(const Value* a, const Value* b);

// The type that a value is computed in: fp32 for a half type, or else the type itself.
const DataType* register_type(const DataType* type);
// Sums and comparisons of narrow integers are made in 32 bits, as Triton makes them.
const DataType* accumulator_type(const DataType* type);

// A coordinate that may be outside its axis.
struct Coordinate {
  Index index;
  const Value* guard = nullptr;  // says whether it is inside; null if it always is
};
Coordinate check_coordinate(const Value* value, const Index& extent);

// Rebuilds values with other loop variables, and with other values in place of loads.
class Rewriter {
 public:
  using LoadRewriter = std::function<const Value*(const Value* load)>;

  // `axes` has the index that replaces each loop variable. If it is empty, they stay.
  explicit Rewriter(Indices axes, LoadRewriter rewrite_load = {})
      : axes_(std::move(axes)), rewrite_load_(std::move(rewrite_load)) {}

  const Value* operator()(const Value* value);
  Index operator()(const Index& index);

 private:
  Indices axes_;
  LoadRewriter rewrite_load_;
  std::unordered_map<const Value*, const Value*> done_;
};

// Returns the values that one value uses directly, which includes those in its index.
Values inputs_of(const Value& value);
Values values_in(const Index& index);
// Returns the roots and all that they use, each once, and after its inputs. It skips nulls.
Values all_values(const Values& roots);

}  // namespace precast::compiler
