// Turns a lowered TileLang program into launches that have been checked against their binary.
#pragma once

#include "languages/language.hpp"
#include "messages/tilelang.hpp"

namespace precast::languages::tilelang {

// `values` are the values of the program's parameters. The program's temporaries are added to the
// variant. Throws Error.
Lowered read_launches(const Compiled& compiled, const Exprs& values, const Target& target,
                      Variant& variant);

// Relaxes an assumption so that it is also true when the grid is empty. TileLang assumes that no
// size is 0, but a launch with no blocks runs no code.
Expr unless_empty(const Expr& need, const Launch& launch);

}  // namespace precast::languages::tilelang
