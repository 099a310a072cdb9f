// `precast generate`. A solution is written to its output file only after it has been verified.
#pragma once

#include "build/session.hpp"
#include "generate/options.hpp"

namespace precast::generate {

struct Order {
  fs::path task;
  fs::path output;
};

// A solution that has been written to its order's output.
struct Solution {
  std::optional<check::Verdict> verdict{};  // none with `--no-verify`
  std::optional<size_t> rounds{};           // if a language model wrote it
};

struct Outcome {
  Order order;
  std::optional<Solution> solution{};  // none if it has failed
};

// Returns an outcome for each order. The errors of those that fail are added to `problems`.
std::vector<Outcome> generate_all(const std::vector<Order>& orders, const Options& options,
                                  const build::SessionOptions& session, Console& console,
                                  Diagnostics& problems);

}  // namespace precast::generate
