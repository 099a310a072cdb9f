// Builds a drafted table on trial, to learn what watching its calls cannot show.
//
// The tracer says which sizes the code needs as constants, whether it computes with PyTorch, and
// the formulas of the results' sizes. The compiled kernels say which tensors they write. Comparing
// content could not: a call may write what a tensor already held.
#pragma once

#include <functional>
#include <memory>

#include "record/draft.hpp"
#include "record/fit.hpp"
#include "worker/jobs.hpp"

namespace precast::record {

// Returns the table that the manifest would have with this draft, which includes the user's keys.
using Declare = std::function<std::unique_ptr<Table>(const Draft&)>;

struct Verdict {
  std::optional<Error> failure{};  // why the table does not build
  bool is_traced = false;          // whether the recorded calls could at least be traced
};

// Completes the draft as far as it can, and adds what it has guessed.
Verdict complete_by_trial(Draft& draft, const Calls& calls, const Declare& declare,
                          worker::JobRunner& runner);

// Drops each result that is only an input, once it is known which inputs are written.
void settle_results(Draft& draft);

}  // namespace precast::record
