// A launch as Python would write it: `kernel[grid](**arguments, **options)`.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "frontend/cases.hpp"

namespace precast::frontend::triton {

struct Actual {
  enum class Kind { constant, value, tuple, descriptor };

  Kind kind = Kind::constant;
  Location location{};
  Json constant = nullptr;  // as workers encode it

  // A number or a pointer, or a descriptor's base.
  Expr value{};
  ValueType type{};
  Hint hint = Hint::none;
  bool is_hint_certain = false;  // so it needs no guard

  std::vector<Actual> items{};
  Strings fields{};

  const manifest::DescriptorSpec* descriptor = nullptr;
  Exprs shape{};
  Exprs strides{};
  std::vector<int64_t> block{};
};

struct Call {
  std::map<std::string, Actual> arguments;  // some may not be parameters of the kernel
  std::map<std::string, Json> options;
  expr::Scope scope;
};

// All that the manifest gives for one case. Throws Error.
Call bind_call(const manifest::EntryPoint& entry, const manifest::Recipe& recipe,
               const Case& where);

// A value typed and hinted as the JIT would, given what the signature says of its operands.
Actual actual_of(const Expr& value, const Program& program, const Location& location);

// Empty until the constants that it needs are in scope. Throws Error if `is_final` and they are
// not.
std::vector<int64_t> block_shape_of(const manifest::DescriptorSpec& spec, const expr::Scope& scope,
                                    bool is_final);

Json constant_json(const expr::Value& value);
// Nothing for tuples and Python objects. A dtype is its name.
std::optional<expr::Value> value_of_constant(const Json& constant);
std::string constant_text(const Json& constant);

}  // namespace precast::frontend::triton
