// Converts values that are known at build time to and from their form in messages.
#pragma once

#include "manifest/entry_points.hpp"
#include "messages/common.hpp"

namespace precast::languages {

// Says which package's dtype `{ dtype = "fp16" }` means. `"tl.float16"` is always Triton's.
enum class DtypeOwner { triton, torch };

messages::Constant encode_constant(const manifest::Constant& constant,
                                   const manifest::TypeChoice& types,
                                   DtypeOwner owner = DtypeOwner::triton);
messages::Constant encode_constant(const expr::Value& value);
messages::Constants encode_row(const manifest::SearchRow& row);

// Returns nothing for a tuple or a Python object. A dtype gives its name as a string.
std::optional<expr::Value> value_of_constant(const messages::Constant& constant);
bool is_none(const messages::Constant& constant);
std::string constant_text(const messages::Constant& constant);

}  // namespace precast::languages
