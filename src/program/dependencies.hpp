// Finds the dependencies between a variant's steps, from the buffers that they read and write.
//
// The steps are cut into windows of a fixed length. Dependencies inside a window are exact, and
// each window waits for the whole previous window. This keeps the cost linear in the number of
// steps. The only loss is that steps of different windows never run at the same time.
#pragma once

#include <bitset>

#include "program/program.hpp"

namespace precast {

struct Access {
  std::string buffer;  // a parameter or a temporary
  bool is_written;
};

std::vector<Access> accesses_of(const Step& step);

constexpr size_t window_steps = 256;
// A set of steps of one window. Each bit is a position in the window.
using StepSet = std::bitset<window_steps>;

// The ancestors of each step: the earlier steps of its window that it waits for, directly or not.
using Ancestry = std::vector<StepSet>;

// Assumes that parameters do not overlap. With `follows_plan`, the users of a temporary also wait
// for the users of earlier temporaries that may have the same memory in the workspace.
Ancestry ancestry_of(const Variant& variant, bool follows_plan);

// The steps that this step waits for directly, the latest first.
std::vector<size_t> parents_of(const Ancestry& ancestry, size_t step);
// Whether some steps can run at the same time in a graph. Fills do not count, because a branch that
// only fills costs more in synchronisation than it saves.
bool gains_by_branches(const Variant& variant, const Ancestry& ancestry);

struct Lifetime {
  std::vector<size_t> users{};  // the steps that read or write it, in order
  size_t first_step = 0;        // before the first user, if that one may start early
  size_t last_step = 0;
};

// The lifetime of each of the variant's temporaries.
std::vector<Lifetime> lifetimes_of(const Variant& variant);

// For each lifetime, the lifetimes that end before it starts but whose users it does not wait for.
// On one stream, two such temporaries can share memory. In a graph, both may be in use at once.
std::vector<std::vector<size_t>> concurrent_lifetimes(const std::vector<Lifetime>& lifetimes,
                                                      const Ancestry& ancestry);

}  // namespace precast
