// Reads the names of a __global__ function's parameters from its source, because binaries do not
// keep them. Their types come from the compiler (see probe.hpp).
#pragma once

#include "base/strings.hpp"

namespace precast::languages::cuda {

struct DeclaredParameter {
  std::string name;  // empty if it has none
  std::string default_value{};

  bool operator==(const DeclaredParameter&) const = default;
};

struct Declaration {
  std::string name;  // without its namespaces
  std::vector<DeclaredParameter> template_parameters{};
  std::vector<DeclaredParameter> parameters{};
  bool has_body = false;
};

std::vector<Declaration> find_kernels(std::string_view preprocessed);

}  // namespace precast::languages::cuda
