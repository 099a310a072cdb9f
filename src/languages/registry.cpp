#include "languages/registry.hpp"

#include <stdexcept>

namespace precast::languages {

// Declares the function that a language's folder defines, and calls it.
#define PRECAST_LANGUAGE(name)         \
  [] {                                 \
    const Language& name##_language(); \
    return &name##_language();         \
  }()

const std::vector<const Language*>& all_languages() {
  static const std::vector<const Language*> languages{
      // clang-format off
      PRECAST_LANGUAGE(triton),
      PRECAST_LANGUAGE(tilelang),
      PRECAST_LANGUAGE(cuda),
      PRECAST_LANGUAGE(helion),
      PRECAST_LANGUAGE(cutile),
      // clang-format on
  };
  return languages;
}

manifest::Manifest read_manifest(SourceFile file) {
  manifest::Languages syntaxes;
  for (const Language* language : all_languages()) syntaxes.push_back(&language->syntax);
  return manifest::read_manifest(std::move(file), syntaxes);
}

const Language& language_named(std::string_view name) {
  for (const Language* language : all_languages()) {
    if (language->syntax.name == name) return *language;
  }
  throw std::logic_error("there is no language " + std::string(name));
}

}  // namespace precast::languages
