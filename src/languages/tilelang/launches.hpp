// Turns a lowered TileLang program into launches that have been checked against their binary.
#pragma once

#include "languages/language.hpp"
#include "messages/tilelang.hpp"

namespace precast::languages::tilelang {

// `values` are those of the program's parameters. Its temporaries are added to the variant. Throws
// Error.
Lowered read_launches(const Compiled& compiled, const Exprs& values, const Target& target,
                      Variant& variant);

// TileLang assumes that no size is 0, but a launch that has no blocks assumes nothing.
Expr unless_empty(const Expr& need, const Launch& launch);

}  // namespace precast::languages::tilelang
