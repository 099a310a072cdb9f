#include "program/dependencies.hpp"

#include <unordered_map>

#include "base/match.hpp"
#include "program/workspace.hpp"

namespace precast {
namespace {

size_t window_of(size_t step) { return step / window_steps; }
size_t place_in_window(size_t step) { return step % window_steps; }

StepSet users_in_last_window(const Lifetime& lifetime) {
  StepSet steps;
  for (const size_t user : lifetime.users) {
    if (window_of(user) == window_of(lifetime.last_step)) steps.set(place_in_window(user));
  }
  return steps;
}

// A dependent launch relies on the stream's order, and a cooperative launch needs the whole device.
// A kernel with hidden accesses may touch any buffer, and a call may enqueue any number of steps.
bool keeps_stream_order(const Variant& variant) {
  if (!calls_of(variant).empty()) return true;
  const std::vector<const Launch*> launches = launches_of(variant);
  return std::any_of(launches.begin(), launches.end(), [](const Launch* launch) {
    const Kernel& kernel = *launch->kernel;
    return kernel.is_dependent_launch || kernel.is_cooperative || kernel.has_hidden_accesses;
  });
}

// For each step, the earlier steps of its window that use the same buffer, if one of the two
// writes.
std::vector<StepSet> conflicts_of(const Variant& variant) {
  struct Uses {
    StepSet all;
    StepSet writes;
  };
  std::unordered_map<std::string, Uses> buffers;
  const bool keeps_order = keeps_stream_order(variant);
  std::vector<StepSet> conflicts(variant.steps.size());
  for (size_t step = 0; step < conflicts.size(); ++step) {
    const size_t place = place_in_window(step);
    if (place == 0) buffers.clear();
    if (place > 0 && keeps_order) conflicts[step].set(place - 1);
    // The first step of a window waits for the previous window, and the other steps wait for it.
    if (window_of(step) > 0) conflicts[step].set(0);
    for (const Access& access : accesses_of(variant.steps[step])) {
      Uses& uses = buffers[access.buffer];
      conflicts[step] |= access.is_written ? uses.all : uses.writes;
      uses.all.set(place);
      if (access.is_written) uses.writes.set(place);
    }
    conflicts[step].reset(place);
  }
  return conflicts;
}

Ancestry transitive_closure(std::vector<StepSet> waits) {
  for (size_t step = 0; step < waits.size(); ++step) {
    const size_t start = step - place_in_window(step);
    StepSet inherited;
    for (size_t place = place_in_window(step); place-- > 0;) {
      if (waits[step][place] && !inherited[place]) inherited |= waits[start + place];
    }
    waits[step] |= inherited;
  }
  return waits;
}

void add_waits_for_memory(const Variant& variant, Ancestry& ancestry) {
  const std::vector<Lifetime> lifetimes = lifetimes_of(variant);
  const std::vector<std::vector<size_t>> concurrent = concurrent_lifetimes(lifetimes, ancestry);
  // Each pair is listed under the temporary that comes later in the plan. Only that one can be
  // placed above the other.
  std::vector<std::vector<size_t>> others(lifetimes.size());
  for (size_t i = 0; i < lifetimes.size(); ++i) {
    for (const size_t other : concurrent[i])
      others[std::max(i, other)].push_back(std::min(i, other));
  }
  std::vector<StepSet> last_users;
  for (const Lifetime& lifetime : lifetimes) last_users.push_back(users_in_last_window(lifetime));

  std::vector<StepSet> waits(lifetimes.size());
  LowerTemporaries found_below(variant.temporaries);
  for (size_t i = 0; i < lifetimes.size(); ++i) {
    if (others[i].empty()) continue;
    found_below.clear();
    found_below.search_from(i, *std::min_element(others[i].begin(), others[i].end()));
    for (const size_t other : others[i]) {
      if (found_below.has_found(other)) continue;
      const bool is_later = lifetimes[i].first_step > lifetimes[other].first_step;
      waits[is_later ? i : other] |= last_users[is_later ? other : i];
    }
  }
  for (size_t i = 0; i < lifetimes.size(); ++i) {
    for (const size_t user : lifetimes[i].users) {
      if (window_of(user) == window_of(lifetimes[i].first_step)) ancestry[user] |= waits[i];
    }
  }
}

std::vector<Access> accesses_of_launch(const Launch& launch) {
  std::vector<Access> accesses;
  for (size_t i = 0; i < launch.arguments.size(); ++i) {
    const auto add = [&](const Expr& value, bool is_const) {
      if (value.type() != expr::Type::pointer) return;
      accesses.push_back({expr::base_of(value).name, !is_const && !contains(launch.only_read, i)});
    };
    match(
        launch.arguments[i],
        [&](const ValueArgument& argument) { add(argument.value, argument.type.is_const); },
        [&](const TensorMapArgument& map) { add(map.base, false); },
        [&](const StructArgument& whole) {
          for (const auto& [offset, field] : whole.fields) add(field.value, field.type.is_const);
        });
  }
  return accesses;
}

bool is_worth_a_branch(const Step& step) {
  return match(
      step, [](const Launch&) { return true; }, [](const Fill&) { return false; },
      [](const Copy&) { return true; }, [](const Call&) { return true; });
}

// Whether the step may use its buffers while the steps before it are still running.
bool may_start_early(const Step& step) {
  return match(
      step,
      [](const Launch& launch) {
        return launch.kernel->is_dependent_launch && !launch.waits_first;
      },
      [](const Fill&) { return false; }, [](const Copy&) { return false; },
      [](const Call&) { return true; });
}

std::vector<Access> accesses_of_call(const Call& call) {
  std::vector<Access> accesses;
  for (const ValueArgument& argument : call.arguments) {
    if (argument.value.type() == expr::Type::pointer)
      accesses.push_back({expr::base_of(argument.value).name, !argument.type.is_const});
  }
  return accesses;
}

}  // namespace

std::vector<Access> accesses_of(const Step& step) {
  return match(
      step, [](const Launch& launch) { return accesses_of_launch(launch); },
      [](const Fill& fill) {
        return std::vector<Access>{{expr::base_of(fill.address).name, true}};
      },
      [](const Copy& copy) {
        return std::vector<Access>{{expr::base_of(copy.to).name, true},
                                   {expr::base_of(copy.from).name, false}};
      },
      [](const Call& call) { return accesses_of_call(call); });
}

Ancestry ancestry_of(const Variant& variant, bool follows_plan) {
  Ancestry ancestry = transitive_closure(conflicts_of(variant));
  if (!follows_plan) return ancestry;
  add_waits_for_memory(variant, ancestry);
  return transitive_closure(std::move(ancestry));
}

std::vector<size_t> parents_of(const Ancestry& ancestry, size_t step) {
  if (step == 0) return {};
  const size_t start = window_of(step - 1) * window_steps;
  StepSet left = place_in_window(step) == 0 ? StepSet().set() : ancestry[step];
  std::vector<size_t> parents;
  for (size_t earlier = step; earlier-- > start && left.any();) {
    if (!left[earlier - start]) continue;
    parents.push_back(earlier);
    left &= ~ancestry[earlier];
    left.reset(earlier - start);
  }
  return parents;
}

bool gains_by_branches(const Variant& variant, const Ancestry& ancestry) {
  std::optional<size_t> before;
  for (size_t step = 0; step < ancestry.size(); ++step) {
    if (!is_worth_a_branch(variant.steps[step])) continue;
    if (before && window_of(*before) == window_of(step) &&
        !ancestry[step][place_in_window(*before)]) {
      return true;
    }
    before = step;
  }
  return false;
}

std::vector<Lifetime> lifetimes_of(const Variant& variant) {
  std::vector<Lifetime> lifetimes(variant.temporaries.size());
  std::unordered_map<std::string_view, Lifetime*> by_name;
  for (size_t i = 0; i < lifetimes.size(); ++i)
    by_name[variant.temporaries[i].name] = &lifetimes[i];
  size_t earliest_start = 0;
  for (size_t step = 0; step < variant.steps.size(); ++step) {
    if (!may_start_early(variant.steps[step])) earliest_start = step;
    for (const Access& access : accesses_of(variant.steps[step])) {
      const auto found = by_name.find(access.buffer);
      if (found == by_name.end()) continue;
      Lifetime& lifetime = *found->second;
      if (lifetime.users.empty()) lifetime.first_step = earliest_start;
      if (lifetime.users.empty() || lifetime.last_step != step) lifetime.users.push_back(step);
      lifetime.last_step = step;
    }
  }
  for (size_t i = 0; i < lifetimes.size(); ++i) {
    Lifetime& lifetime = lifetimes[i];
    if (!variant.temporaries[i].is_in_table || lifetime.users.empty()) continue;
    while (lifetime.last_step + 1 < variant.steps.size())
      lifetime.users.push_back(++lifetime.last_step);
  }
  return lifetimes;
}

std::vector<std::vector<size_t>> concurrent_lifetimes(const std::vector<Lifetime>& lifetimes,
                                                      const Ancestry& ancestry) {
  // Two lifetimes can be concurrent only if one ends in the window where the other starts.
  std::vector<std::vector<std::pair<size_t, StepSet>>> ending(window_of(ancestry.size()) + 1);
  for (size_t i = 0; i < lifetimes.size(); ++i) {
    if (lifetimes[i].users.empty()) continue;
    ending[window_of(lifetimes[i].last_step)].emplace_back(i, users_in_last_window(lifetimes[i]));
  }
  std::vector<std::vector<size_t>> concurrent(lifetimes.size());
  for (size_t i = 0; i < lifetimes.size(); ++i) {
    const size_t start = lifetimes[i].first_step;
    StepSet not_awaited;
    for (const size_t user : lifetimes[i].users) {
      if (window_of(user) == window_of(start)) not_awaited |= ~ancestry[user];
    }
    for (const auto& [other, users] : ending[window_of(start)]) {
      if (lifetimes[other].last_step < start && (users & not_awaited).any())
        concurrent[i].push_back(other);
    }
  }
  return concurrent;
}

}  // namespace precast
