// Packs a variant's temporaries into one workspace, and bounds its size from the dimensions alone.
//
// Sizes are known only at a call, so a plan says which temporaries lie above which, not where.
// Two that are alive together are always ordered, so any sizes give a correct layout. The sizes
// that it is planned for decide only how tight it is.
#pragma once

#include <vector>

#include "expr/evaluate.hpp"
#include "program/program.hpp"

namespace precast {

// Reorders the temporaries, sets what each lies above, and drops those that no step uses.
void plan_workspace(Variant& variant, const expr::Values& typical);

// What the temporary at `index` must start past.
std::vector<size_t> temporaries_below(const std::vector<Temporary>& temporaries, size_t index);

// Finds the temporaries that lie beneath others at every size. A search follows only so many edges,
// the nearest first. In a large plan it can miss some, which costs an edge or a wait too many.
class BeneathFinder {
 public:
  explicit BeneathFinder(const std::vector<Temporary>& temporaries);

  void clear();
  // Adds that temporary and what lies beneath it, down to the index `lowest`.
  void search_from(size_t index, size_t lowest = 0);
  [[nodiscard]] bool has_found(size_t index) const { return is_found_[index]; }

 private:
  const std::vector<Temporary>& temporaries_;
  std::vector<bool> is_found_;
  std::vector<size_t> found_;
  size_t edges_followed_ = 0;
};

// Temporaries, with sizes in the dimensions alone, that a workspace must be able to hold.
struct WorkspaceNeed {
  std::vector<Exprs> cases;  // it applies if all the conditions of any one hold
  std::vector<Temporary> temporaries;
};

enum class Sizes { exactly, up_to };

// For every variant of every target, whatever the device, the pointers and the scalars. Throws
// expr::TypeError if a size has no bound.
std::vector<WorkspaceNeed> workspace_needs(const Program& program, Sizes sizes);

}  // namespace precast
