// Packs a variant's temporaries into one workspace, and bounds its size from the dimensions alone.
//
// Sizes are known only at the call, so a plan gives no offsets. It says which temporaries are
// placed above which others. Two temporaries that are alive at the same time always have such an
// order, so the layout is correct at any sizes. The sizes that it was planned for affect only how
// small it is.
#pragma once

#include <vector>

#include "expr/evaluate.hpp"
#include "program/program.hpp"

namespace precast {

// Reorders the temporaries, sets `below` for each, and drops those that no step uses.
void plan_workspace(Variant& variant, const expr::Values& typical);

// The temporary at `index` is placed after the end of each of these.
std::vector<size_t> temporaries_below(const std::vector<Temporary>& temporaries, size_t index);

// Finds the temporaries that are placed below given ones, directly or not. A search follows a
// limited number of edges, the nearest first. In a large plan it can miss some temporaries. That is
// safe, and costs only an unneeded edge or wait.
class LowerTemporaries {
 public:
  explicit LowerTemporaries(const std::vector<Temporary>& temporaries);

  void clear();
  // Adds the temporary at `index` and those below it. It ignores indices under `lowest`.
  void search_from(size_t index, size_t lowest = 0);
  [[nodiscard]] bool has_found(size_t index) const { return is_found_[index]; }

 private:
  const std::vector<Temporary>& temporaries_;
  std::vector<bool> is_found_;
  std::vector<size_t> found_;
  size_t edges_followed_ = 0;
};

// A set of temporaries that the workspace must be able to hold. Their sizes depend only on the
// function's dimensions.
struct WorkspaceNeed {
  std::vector<Exprs> cases;  // the need applies if all conditions of any one case are true
  std::vector<Temporary> temporaries;
};

enum class Sizes { exactly, up_to };

// The needs of every variant of every target. They hold for any device, pointers and scalars.
// Throws expr::TypeError if a size has no bound.
std::vector<WorkspaceNeed> workspace_needs(const Program& program, Sizes sizes);

}  // namespace precast
