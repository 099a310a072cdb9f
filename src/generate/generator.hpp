// `precast generate`. A solution takes its place only once it has been verified.
#pragma once

#include "build/session.hpp"
#include "generate/options.hpp"

namespace precast::generate {

struct Order {
  fs::path task;
  fs::path output;
};

// Returns a verdict for each order. A failed one's problems are added to `problems`.
Json generate_all(const std::vector<Order>& orders, const Options& options,
                  const build::SessionOptions& session, Console& console, Diagnostics& problems);

}  // namespace precast::generate
