// Gives values to parameters whose types the kernel fixes, as in TileLang and CUDA C++.
#pragma once

#include "languages/language.hpp"

namespace precast::languages {

struct TypedParameter {
  std::string name;
  ValueType type;                 // `is_const` if the kernel never writes through it
  bool is_loosely_typed = false;  // a pointer to anything, or a size that any integer can give
};

// Returns the parameter's value in this call. Throws Error if it has none, or has the wrong type.
Expr value_for(const TypedParameter& parameter, const DeclaredKernel& kernel, const Call& call);
// The same for an argument that has been found already. `bound` is null unless it is from `bind`.
Expr value_of_argument(const TypedParameter& parameter, CallArgument argument,
                       const manifest::Binding* bound, const DeclaredKernel& declared);

// Returns text such as "BLOCK=128, T=fp16", for the constants that are in `named`.
std::string settings_of(const messages::Constants& constants, const Strings& named);

}  // namespace precast::languages
