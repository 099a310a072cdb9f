#pragma once

#include "manifest/document.hpp"
#include "manifest/manifest.hpp"

namespace precast::manifest {

// Returns the keys for testing and tuning, which both kernels and functions take.
const Strings& test_keys();

// These throw Error.
std::vector<Example> read_examples(const Node& table);
TestSpec read_test_keys(const Node& table);

}  // namespace precast::manifest
