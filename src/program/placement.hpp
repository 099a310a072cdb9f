// Gives offsets to blocks of memory that are each needed for a range of steps.
#pragma once

#include <cstddef>
#include <vector>

namespace precast {

struct Allocation {
  size_t first_step;
  size_t last_step;
  double bytes;
  std::vector<size_t> also_apart_from{};  // more allocations that it must not overlap
};

struct Placement {
  std::vector<size_t> order;  // the allocations, by offset
  double height = 0;
};

// Takes nearly linear time, even if many allocations are alive at once.
Placement tightest_placement(const std::vector<Allocation>& allocations);

}  // namespace precast
