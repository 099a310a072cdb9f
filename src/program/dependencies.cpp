#include "program/dependencies.hpp"

#include "program/workspace.hpp"

namespace precast {
namespace {

using Pairs = std::set<std::pair<std::string, std::string>>;

Pairs sharing_memory(const std::vector<Temporary>& temporaries) {
  Pairs pairs;
  std::vector<std::set<size_t>> beneath(temporaries.size());
  for (size_t i = 0; i < temporaries.size(); ++i) {
    for (const size_t below : temporaries_below(temporaries, i)) {
      beneath[i].insert(below);
      beneath[i].insert(beneath[below].begin(), beneath[below].end());
    }
    for (size_t other = 0; other < i; ++other) {
      if (beneath[i].contains(other)) continue;
      pairs.emplace(temporaries[i].name, temporaries[other].name);
      pairs.emplace(temporaries[other].name, temporaries[i].name);
    }
  }
  return pairs;
}

bool conflict(const std::vector<Access>& first, const std::vector<Access>& second,
              const Pairs& sharing) {
  for (const Access& a : first) {
    for (const Access& b : second) {
      if ((a.is_written || b.is_written) &&
          (a.buffer == b.buffer || sharing.contains({a.buffer, b.buffer})))
        return true;
    }
  }
  return false;
}

}  // namespace

std::vector<Access> accesses_of(const Step& step) {
  if (const auto* fill = std::get_if<Fill>(&step))
    return {{expr::base_of(fill->address).name, true}};
  if (const auto* copy = std::get_if<Copy>(&step))
    return {{expr::base_of(copy->to).name, true}, {expr::base_of(copy->from).name, false}};
  const auto& launch = std::get<Launch>(step);
  std::vector<Access> accesses;
  for (size_t i = 0; i < launch.arguments.size(); ++i) {
    const auto* value = std::get_if<ValueArgument>(&launch.arguments[i]);
    const Expr& e =
        value != nullptr ? value->value : std::get<TensorMapArgument>(launch.arguments[i]).base;
    if (e.type() != expr::Type::pointer) continue;
    const bool is_const = value != nullptr && value->type.is_const;
    accesses.push_back({expr::base_of(e).name, !is_const && !contains(launch.only_read, i)});
  }
  return accesses;
}

Ancestry ancestry_of(const Variant& variant, bool follows_plan) {
  const std::vector<const Launch*> launches = launches_of(variant);
  // These count on the order of a stream, on having the device, or on pointers that they compute.
  const bool keeps_order = std::any_of(launches.begin(), launches.end(), [](const Launch* launch) {
    const Kernel& kernel = *launch->kernel;
    return kernel.is_dependent_launch || kernel.is_cooperative || kernel.has_hidden_accesses;
  });
  const Pairs sharing = follows_plan ? sharing_memory(variant.temporaries) : Pairs{};
  std::vector<std::vector<Access>> accesses;
  Ancestry ancestry(variant.steps.size());
  for (size_t step = 0; step < variant.steps.size(); ++step) {
    accesses.push_back(accesses_of(variant.steps[step]));
    for (size_t earlier = step; earlier-- > 0;) {
      if (ancestry[step].contains(earlier)) continue;
      if (!keeps_order && !conflict(accesses[earlier], accesses[step], sharing)) continue;
      ancestry[step].insert(earlier);
      ancestry[step].insert(ancestry[earlier].begin(), ancestry[earlier].end());
    }
  }
  return ancestry;
}

std::vector<size_t> parents_of(const Ancestry& ancestry, size_t step) {
  std::vector<size_t> parents;
  for (auto earlier = ancestry[step].rbegin(); earlier != ancestry[step].rend(); ++earlier) {
    const auto covers = [&](size_t parent) { return ancestry[parent].contains(*earlier); };
    if (std::none_of(parents.begin(), parents.end(), covers)) parents.push_back(*earlier);
  }
  return parents;
}

bool gains_by_branches(const Variant& variant, const Ancestry& ancestry) {
  std::optional<size_t> before;
  for (size_t step = 0; step < ancestry.size(); ++step) {
    if (std::holds_alternative<Fill>(variant.steps[step])) continue;
    if (before && !ancestry[step].contains(*before)) return true;
    before = step;
  }
  return false;
}

}  // namespace precast
