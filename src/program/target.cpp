#include "program/target.hpp"

#include <fmt/format.h>
#include <runtime/architectures.h>

#include <array>

#include "base/strings.hpp"

namespace precast {
namespace {

using enum Target::Vendor;
using enum Target::Reach;

constexpr uint32_t kibibyte = 1024;

// The most specific first.
constexpr auto known_targets = std::to_array<Target>({
    {"sm_121a", nvidia, 121, this_chip, 99 * kibibyte, "NVIDIA GB10", 48},
    {"sm_120a", nvidia, 120, this_chip, 99 * kibibyte, "NVIDIA GeForce RTX 5090", 170},
    {"sm_103a", nvidia, 103, this_chip, 227 * kibibyte, "NVIDIA B300", 148},
    {"sm_100a", nvidia, 100, this_chip, 227 * kibibyte, "NVIDIA B200", 148},
    {"sm_90a", nvidia, 90, this_chip, 227 * kibibyte, "NVIDIA H100 80GB HBM3", 132},
    {"sm_89", nvidia, 89, this_generation, 99 * kibibyte, "NVIDIA L40S", 142},
    {"sm_86", nvidia, 86, this_generation, 99 * kibibyte, "NVIDIA A10", 72},
    {"sm_80", nvidia, 80, this_generation, 163 * kibibyte, "NVIDIA A100-SXM4-80GB", 108},
    {"compute_89", nvidia, 89, all_later_chips, 227 * kibibyte, "NVIDIA L40S", 142},
    {"compute_86", nvidia, 86, all_later_chips, 227 * kibibyte, "NVIDIA A10", 72},
    {"compute_80", nvidia, 80, all_later_chips, 227 * kibibyte, "NVIDIA A100-SXM4-80GB", 108},
    {"gfx950", amd, 0x950, this_chip, 160 * kibibyte, "AMD Instinct MI355X", 256},
    {"gfx942", amd, 0x942, this_chip, 64 * kibibyte, "AMD Instinct MI300X", 304},
});

std::string canonical_target_name(std::string_view written) {
  std::string name = replace_all(to_lower(trim(written)), ".", "");
  if (name.starts_with("gfx") || name.starts_with("compute_")) return name;
  name.erase(0, name.find_first_not_of("sm_"));
  return "sm_" + name;
}

}  // namespace

bool Target::runs_on(const Target& chip) const {
  if (vendor != chip.vendor || chip.architecture < architecture) return false;
  if (reach == this_chip) return chip.architecture == architecture;
  return reach == all_later_chips || rt_cubin_runs_on(architecture, chip.architecture);
}

const Target* find_target(const Text& name) {
  const std::string wanted = canonical_target_name(name.value);
  for (const Target& target : known_targets) {
    // From Hopper on, Triton emits only the `a` form.
    if (target.name == wanted || target.name == wanted + "a") return &target;
  }
  Strings known = map_to_strings(known_targets, [](const Target& target) { return target.name; });
  std::reverse(known.begin(), known.end());
  std::string hint = suggest(name.value, known);
  if (hint.starts_with("did you mean")) hint += " The targets are " + join(known, ", ");
  if (wanted.starts_with("compute_")) {
    hint = "from sm_90a on, Triton's PTX runs on that chip alone; use compute_80, _86 or _89";
  }
  throw wrong_input(name.location, fmt::format("unknown target `{}`", name.value), hint);
}

Targets find_targets(const std::vector<Text>& names) {
  Targets targets;
  for (const Text& name : names) {
    const Target* target = find_target(name);
    if (!targets.empty() && target->vendor != targets.front()->vendor) {
      throw wrong_input(name.location,
                        fmt::format("one library cannot hold both {} and {}", targets.front()->name,
                                    target->name),
                        "a library talks to one driver; build the other with --target and --out");
    }
    if (!contains(targets, target)) targets.push_back(target);
  }
  std::sort(targets.begin(), targets.end());
  return targets;
}

Targets nvidia_cubin_targets() {
  Targets targets;
  for (const Target& target : known_targets) {
    if (target.vendor == nvidia && !target.is_ptx()) targets.push_back(&target);
  }
  return targets;
}

uint32_t least_shared_bytes(const Target& target, const Targets& built) {
  // PTX also runs on future chips. No chip since sm_80 has had less shared memory than this.
  uint32_t least = target.is_ptx() ? 99 * kibibyte : target.shared_bytes;
  for (const Target& chip : known_targets) {
    const auto chosen = std::find_if(built.begin(), built.end(),
                                     [&](const Target* code) { return code->runs_on(chip); });
    if (chosen != built.end() && *chosen == &target) least = std::min(least, chip.shared_bytes);
  }
  return least;
}

}  // namespace precast
