// Every kernel language. This is the only file outside a language that names it.
#pragma once

#include "languages/language.hpp"

namespace precast::languages {

const std::vector<const Language*>& all_languages();
// With the keys of all of them. Throws Error.
manifest::Manifest read_manifest(SourceFile file);

// The name is the key in a manifest, such as "triton". There must be such a language.
const Language& language_named(std::string_view name);

}  // namespace precast::languages
