// Which of a variant's steps must wait for which, from the buffers that they read and write.
//
// Steps are taken in windows. Inside a window the order is exact, and every window waits for all of
// the one before it. So the cost is linear in the number of steps, and a long function loses only
// the overlap across the end of each window.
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
// Steps of one window, by their places in it.
using StepSet = std::bitset<window_steps>;

// For each step, the earlier ones of its window that it waits for, directly or not.
using Ancestry = std::vector<StepSet>;

// Parameters are taken not to overlap. With `follows_plan`, a temporary also waits for those whose
// memory the workspace's plan may give it.
Ancestry ancestry_of(const Variant& variant, bool follows_plan);

// Those that the step waits for directly, the latest first.
std::vector<size_t> parents_of(const Ancestry& ancestry, size_t step);
// A branch that only fills costs more in synchronisation than it saves.
bool gains_by_branches(const Variant& variant, const Ancestry& ancestry);

struct Lifetime {
  std::vector<size_t> users{};  // the steps that read or write it, in order
  size_t first_step = 0;        // before the first user, if that one may start early
  size_t last_step = 0;
};

// For each of the variant's temporaries.
std::vector<Lifetime> lifetimes_of(const Variant& variant);

// For each lifetime, those that end before it starts, but whose users it does not wait for. On one
// stream the two can share memory. In branches they may be alive together.
std::vector<std::vector<size_t>> concurrent_lifetimes(const std::vector<Lifetime>& lifetimes,
                                                      const Ancestry& ancestry);

}  // namespace precast
