// Decides which hints a `[kernel]`'s call is compiled with. The levels, in order, are:
//
//   (no name)   every hint that matters
//   large       those that matter to blocks of more than one element per thread
//   ones        aligned pointers, and the hints `:1`
//   pointers    aligned pointers
//   general     only the hints that are true of every call
//
// Those in the middle exist only where they give better code than the levels after them.
#pragma once

#include "export/hints.hpp"

namespace precast::exporter {

struct KernelLevel {
  std::string name;
  languages::Arguments arguments;
  Exprs conditions;
  bool is_optional = false;  // the build goes on without it, if it does not compile or fit
};

// Throws Error.
void request_hints(const KernelCall& call, const std::string& activity, HintSearch& search);
// Call this after the search has run. The last level has no conditions.
std::vector<KernelLevel> list_levels(const KernelCall& call, const HintSearch& search);

}  // namespace precast::exporter
