#pragma once

#include "manifest/document.hpp"
#include "manifest/manifest.hpp"

namespace precast::manifest {

// The keys that kernels and functions have for testing and tuning.
const Strings& test_keys();

// These throw Error.
std::vector<Example> read_examples(const Node& table);
TestSpec read_test_keys(const Node& table);

}  // namespace precast::manifest
