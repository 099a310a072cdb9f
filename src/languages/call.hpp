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
  bool is_hint_certain = false;  // so it needs no guard

  std::vector<CallArgument> items{};
  Strings fields{};

  const manifest::DescriptorSpec* descriptor = nullptr;  // if a manifest declares it
  Exprs shape{};
  Exprs strides{};
  std::vector<int64_t> block{};
  bool pads_with_nan = false;
  int64_t swizzle_bytes = -1;  // for Gluon, unless it is the default
};

using Arguments = std::vector<CallArgument>;

struct Call {
  std::map<std::string, CallArgument> arguments;  // some may not be parameters of the kernel
  messages::Constants options;
  expr::Scope scope;
};

// All that the manifest gives for one case. Throws Error.
Call bind_call(const manifest::EntryPoint& entry, const manifest::VariantSpec& declared,
               const Case& where);

// Those of its arguments that are constants.
messages::Constants constants_of(const Call& call);

// `requires` and `when`. Unless `is_final`, one that lacks some of its names is left out.
Exprs declared_conditions(const manifest::KernelSpec& kernel, const manifest::VariantSpec& declared,
                          const expr::Scope& scope, bool is_final);
// With 1 for the sizes that are not given.
std::array<Expr, 3> resolve_grid(const std::vector<expr::Syntax>& sizes, const expr::Scope& scope);
// As a parameter of that type takes it.
Expr converted(const Expr& value, const ValueType& type);

// By its form. With a program, its hinted parameters are taken to be multiples.
bool is_multiple_of_16(const Expr& e, const Program* hinted);

// A value typed and hinted as the JIT would, given what the signature says of its operands.
CallArgument argument_for(const Expr& value, const Program& program, const Location& location);

// Empty until the constants that it needs are in scope. Throws Error if `is_final` and they are
// not.
std::vector<int64_t> block_shape_of(const manifest::DescriptorSpec& spec, const expr::Scope& scope,
                                    bool is_final);

}  // namespace precast::languages
