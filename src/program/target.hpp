// The one list of GPU architectures.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace precast {

struct Target {
  enum class Vendor { nvidia, amd };
  enum class Reach { this_chip, this_generation, all_later_chips };

  std::string_view name;
  Vendor vendor;
  int architecture;  // 90 for sm_90a, 0x942 for gfx942
  Reach reach;
  uint32_t shared_bytes;  // the most that a block can have
  // The target device: a typical card of this target, which user code sees while building.
  std::string_view card;
  int sm_count;

  [[nodiscard]] bool is_ptx() const { return reach == Reach::all_later_chips; }
  [[nodiscard]] bool runs_on(const Target& chip) const;
};

using Targets = std::vector<const Target*>;

// Also reads `SM_90`, `90a` and the like. Throws Error.
const Target* find_target(const Text& name);
// Returns each target once, the most specific first. Throws Error if vendors are mixed.
Targets find_targets(const std::vector<Text>& names);

Targets nvidia_cubin_targets();

// The least shared memory of any chip that would run `target`'s code, given the other `built` ones.
uint32_t least_shared_bytes(const Target& target, const Targets& built);

}  // namespace precast
