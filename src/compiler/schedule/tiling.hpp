// Chooses how a nest's iterations are spread over thread blocks.
#pragma once

#include "compiler/schedule/axes.hpp"
#include "compiler/schedule/templates.hpp"

namespace precast::compiler {

// A nest with exactly one axis for each role. A role that it does not use has extent 1.
struct Tiled {
  Nest nest;
  std::array<int64_t, role_count> blocks{1, 1, 1, 1, 1};  // the tile's extent for each role
  std::string form{};
  int warps = 0;  // 0 leaves it to the language
  int stages = 0;
  int most_registers = 0;       // for each thread; 0 sets no limit
  int64_t unrolled_steps = 1;   // of a reduction that each thread does by itself
  bool caches_rows = false;     // a reduction reads its long rows again, from the L2 cache
  bool streams_rows = false;    // a reduction reads its rows once, and they exceed the L2 cache
  bool has_wide_loops = false;  // its loop variables need 64 bits
  bool is_looped = true;        // one block does not hold all that a reduction sums over
  bool has_rows_last = false;   // the rows are the tile's last dimension, as they are in memory
  bool is_persistent = false;   // each program takes one tile after another
  bool counts_steps = false;    // a matmul loads its right operand by `right_operand_in_steps`
  bool swaps_operands = false;  // a matmul computes the transpose of its result
  bool is_part = false;         // of a launch that it shares with other nests
  // Programmatic dependent launch: it starts before the previous kernel has ended, and waits for
  // it.
  bool starts_early = false;
  bool lets_next_start = false;
  // A reduction after a product joins each `group` neighbouring positions along this role.
  Role grouped_role = Role::batch;
  int64_t group = 1;

  [[nodiscard]] const Index& size(Role role) const {
    return nest.axes[static_cast<size_t>(role)].extent;
  }
  [[nodiscard]] int64_t block(Role role) const { return blocks.at(static_cast<size_t>(role)); }
  [[nodiscard]] Index block_count(Role role) const { return count_blocks(size(role), block(role)); }
  [[nodiscard]] Index program_count() const;  // if it is not persistent
  // Whether some tile may reach past the end.
  [[nodiscard]] bool has_tail(Role role) const;
  // For a matmul whose sum has a multiple of `step` terms. In the result, the role `second` counts
  // the steps, and `reduced` is the position within one. So a scale that a whole step shares is
  // loaded once for it, and not for each term.
  [[nodiscard]] const Value* right_operand_in_steps(int64_t step) const;
};

// `lead` is the template of the nest's lead, and `form` is one of those that it fits. `beside` is
// the number of thread blocks that other nests have in the same launch.
Tiled tile(const Nest& nest, const Candidate& lead, const std::string& form,
           const TileTarget& target, int64_t beside = 0);

}  // namespace precast::compiler
