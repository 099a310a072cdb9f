// Gives values to parameters whose types the kernel fixes, as in TileLang and CUDA C++.
#pragma once

#include "languages/language.hpp"

namespace precast::languages {

struct TypedParameter {
  std::string name;
  ValueType type;                 // `is_const` if the kernel never writes through it
  bool is_loosely_typed = false;  // a pointer to anything, or a size that any integer can give
};

// Throws Error if there is none, or it is of another type.
Expr value_for(const TypedParameter& parameter, const DeclaredKernel& kernel, const Call& call);

// "BLOCK=128, T=fp16", of those that are `named`.
std::string settings_of(const messages::Constants& constants, const Strings& named);

}  // namespace precast::languages
