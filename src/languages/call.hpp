// A launch as Python would write it: `kernel[grid](**arguments, **options)`.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "languages/cases.hpp"
#include "languages/constants.hpp"

namespace precast::languages {

struct CallArgument {
  enum class Kind { constant, value, tuple, descriptor };

  Kind kind = Kind::constant;
  Location location{};
  messages::Constant constant{};

  // A number or a pointer, or a descriptor's base.
  Expr value{};
  ValueType type{};
  Hint hint = Hint::none;
  bool is_hint_certain = false;  // the hint is true of every call, so it needs no guard

  std::vector<CallArgument> items{};
  Strings fields{};

  const manifest::DescriptorSpec* descriptor = nullptr;  // if a manifest declares it
  Exprs shape{};
  Exprs strides{};
  std::vector<int64_t> block{};
  bool pads_with_nan = false;
  int64_t swizzle_bytes = -1;  // for Gluon; -1 means the default
};

using Arguments = std::vector<CallArgument>;
// An argument's index, followed by any indices into tuples.
using ArgumentPath = std::vector<size_t>;

struct Call {
  std::map<std::string, CallArgument> arguments;  // some may not be parameters of the kernel
  messages::Constants options;
  expr::Scope scope;
  // Constants with the name of a C parameter. Only the language's factory function sees them.
  messages::Constants factory_constants{};
};

// Builds the call from the values that the manifest gives for one case. Throws Error.
Call bind_call(const manifest::EntryPoint& entry, const manifest::VariantSpec& spec,
               const Case& where);

// Returns the call's constant arguments.
messages::Constants constants_of(const Call& call);

// Returns the conditions from `requires` and `when`. Unless `is_final`, it skips an expression that
// uses a name which is not in scope yet.
Exprs declared_conditions(const manifest::KernelSpec& kernel, const manifest::VariantSpec& spec,
                          const expr::Scope& scope, bool is_final);
// A size that is not given is 1.
std::array<Expr, 3> resolve_grid(const std::vector<expr::Syntax>& sizes, const expr::Scope& scope);
// Converts the value for a parameter of that type.
Expr converted(const Expr& value, const ValueType& type);

// Decides from the structure of the expression alone. If `hinted` is given, its parameters with the
// hint `:16` count as multiples of 16.
bool is_multiple_of_16(const Expr& e, const Program* hinted);

// Gives the value the type and hint that the JIT would, based on the signature of its operands.
CallArgument argument_for(const Expr& value, const Program& program, const Location& location);

// Returns the descriptor's block shape. If a constant that it needs is not in scope yet, returns an
// empty shape, or throws Error if `is_final`.
std::vector<int64_t> block_shape_of(const manifest::DescriptorSpec& spec, const expr::Scope& scope,
                                    bool is_final);

}  // namespace precast::languages
