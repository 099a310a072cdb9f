// Which of a variant's steps must wait for which, from the buffers that they read and write.
#pragma once

#include <set>

#include "program/program.hpp"

namespace precast {

struct Access {
  std::string buffer;  // a parameter or a temporary
  bool is_written;
};

std::vector<Access> accesses_of(const Step& step);

// For each step, all the earlier ones that it waits for, directly or not.
using Ancestry = std::vector<std::set<size_t>>;

// Parameters are taken not to overlap. With `follows_plan`, two temporaries that the workspace's
// plan may give the same memory count as one.
Ancestry ancestry_of(const Variant& variant, bool follows_plan);

// Those that the step waits for directly.
std::vector<size_t> parents_of(const Ancestry& ancestry, size_t step);
// A branch that only fills costs more in synchronisation than it saves.
bool gains_by_branches(const Variant& variant, const Ancestry& ancestry);

}  // namespace precast
