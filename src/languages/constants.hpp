// Compile-time values, as workers encode them.
#pragma once

#include <optional>

#include "base/json.hpp"
#include "manifest/manifest.hpp"

namespace precast::frontend {

// Whose object `{ dtype = "fp16" }` stands for. `"tl.float16"` is always Triton's.
enum class DtypeOwner { triton, torch };

Json constant_json(const manifest::Constant& constant, const manifest::TypeChoice& types,
                   DtypeOwner owner = DtypeOwner::triton);
Json constant_json(const expr::Value& value);
// Nothing for tuples and Python objects. A dtype is its name.
std::optional<expr::Value> value_of_constant(const Json& constant);
std::string constant_text(const Json& constant);

}  // namespace precast::frontend
