// The list of kernel languages. Outside a language's own folder, only the registry includes it.
#pragma once

#include "languages/language.hpp"

namespace precast::languages {

const std::vector<const Language*>& all_languages();
// Reads a manifest, and accepts the keys of every language. Throws Error.
manifest::Manifest read_manifest(SourceFile file);

// `name` is the language's key in a manifest, such as "triton". The language must exist.
const Language& language_named(std::string_view name);

}  // namespace precast::languages
