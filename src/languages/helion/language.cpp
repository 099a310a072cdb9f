// Helion. A Helion kernel is a host function that takes tensors and launches a generated Triton
// kernel. So its `[kernel]` table is read as a function, and the trace reports Triton launches.

#include "languages/language.hpp"

#include <stdexcept>

namespace precast::languages::helion {
namespace {

class Helion : public Language {
 public:
  Helion() : Language("Helion", {.name = "helion", .is_function = true}) {}

  [[nodiscard]] std::vector<Configurations> configurations(const DeclaredKernel& /*kernel*/,
                                                           size_t /*case_index*/) const override {
    throw std::logic_error("a Helion kernel is exported as a function");
  }
};

}  // namespace
}  // namespace precast::languages::helion

namespace precast::languages {

const Language& helion_language() {
  static const helion::Helion language;
  return language;
}

}  // namespace precast::languages
