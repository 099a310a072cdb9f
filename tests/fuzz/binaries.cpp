// Fuzz targets for files that other tools write: cubins, hsaco files and shared libraries.
#include "base/error.hpp"
#include "binary/kernel_facts.hpp"
#include "binary/shared_library.hpp"
#include "targets.hpp"

namespace precast::fuzz {

std::string gpu_image(const std::string& input) try {
  const std::vector<std::string> functions = binary::functions_of_cubin(binary::Elf(input));
  const binary::KernelFacts facts =
      binary::read_kernel_facts(input, functions.empty() ? "scale" : functions.front());
  require(facts.parameters.size() < input.size(), "no parameter comes from nowhere");
  return facts.architecture + std::to_string(facts.parameters.size() + facts.required_threads);
} catch (const binary::MalformedImage& malformed) {
  throw failure(malformed.what());
}

std::string shared_library(const std::string& input) try {
  const binary::SharedLibrary library(input);
  std::string summary;
  for (const char* name : {"version_variable", "version_function"}) {
    const std::optional<int32_t> value = library.constant(name);
    require(!value || library.exports(name), "a constant is exported");
    summary += std::to_string(value.value_or(0));
  }
  for (const std::string& architecture : library.architectures()) summary += architecture;
  return summary;
} catch (const binary::MalformedImage& malformed) {
  throw failure(malformed.what());
}

}  // namespace precast::fuzz
