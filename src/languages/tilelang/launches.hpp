// A lowered TileLang program becomes launches that have been held against their binary.
#pragma once

#include "base/json.hpp"
#include "program/program.hpp"

namespace precast::frontend::tilelang {

struct Lowered {
  struct Part {
    Launch launch;
    Exprs needs;  // what its code assumes of a call, such as aligned pointers
  };

  std::vector<Part> parts{};
  uint32_t shared_bytes = 0;
  std::string excess{};  // the limit of the target that it exceeds, or empty
};

// `values` are those of the program's parameters. Its temporaries are added to the variant. Throws
// Error.
Lowered read_launches(const Json& answer, const Exprs& values, const Target& target,
                      Variant& variant);

// So that a call which lacks what they need goes on to the next variant. Returns the conditions.
Exprs append_as_guarded(Lowered& lowered, Variant& variant);
// So that such a call is an invalid argument. Unlike a guard, this can speak of temporaries.
void append_as_checked(Lowered& lowered, Variant& variant);

}  // namespace precast::frontend::tilelang
