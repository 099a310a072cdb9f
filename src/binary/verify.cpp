#include "binary/verify.hpp"

#include <fmt/format.h>

#include "base/match.hpp"

namespace precast::binary {
namespace {

std::vector<ParameterSlot> slots_of(const Launch& launch, uint32_t base,
                                    uint32_t tensor_map_alignment) {
  constexpr uint32_t tensor_map_bytes = 128;
  std::vector<ParameterSlot> slots;
  uint32_t address = base;
  const auto add = [&](uint32_t bytes, uint32_t alignment) {
    address = (address + alignment - 1) / alignment * alignment;
    slots.push_back({address - base, bytes});
    address += bytes;
  };
  for (const Argument& argument : launch.arguments) {
    match(
        argument, [&](const ValueArgument& value) { add(value.type.bytes(), value.type.bytes()); },
        [&](const TensorMapArgument&) { add(tensor_map_bytes, tensor_map_alignment); },
        [&](const StructArgument& whole) { add(whole.bytes, whole.alignment); });
  }
  return slots;
}

std::string slots_text(const std::vector<ParameterSlot>& slots) {
  return join(map_to_strings(slots,
                             [](const ParameterSlot& slot) {
                               return fmt::format("{}@{}", slot.bytes, slot.offset);
                             }),
              " ");
}

uint32_t volume(const std::array<uint32_t, 3>& sizes) { return sizes[0] * sizes[1] * sizes[2]; }

}  // namespace

void verify_launch(const Launch& launch, const KernelFacts& facts) {
  const Kernel& kernel = *launch.kernel;
  const auto mismatch = [&](std::string_view what, const auto& ours, const auto& theirs) {
    return failure(
        fmt::format("the binary of `{}` does not match its launcher in {}", kernel.function, what),
        "a compiler release or a variable in `[python] env` has changed how kernels are "
        "called; `precast doctor` shows the releases that are tested",
        fmt::format("launcher: {}\nbinary:   {}", ours, theirs));
  };
  const std::string architecture = replace_all(std::string(kernel.target->name), "compute_", "sm_");
  if (facts.architecture != architecture) {
    throw mismatch("its architecture", architecture, facts.architecture);
  }
  const std::vector<ParameterSlot> slots = slots_of(launch, facts.parameter_base, 64);
  // CUDA 13's header aligns a tensor map to its size. The driver puts it where the binary says.
  if (slots != facts.parameters &&
      slots_of(launch, facts.parameter_base, 128) != facts.parameters) {
    throw mismatch("its parameters (bytes@offset)", slots_text(slots),
                   slots_text(facts.parameters));
  }
  const uint32_t threads = facts.is_tile_kernel ? 1 : facts.required_threads;
  if (threads != 0 && threads != volume(kernel.block)) {
    throw mismatch("threads per block", volume(kernel.block), threads);
  }
  const uint32_t cluster_blocks = facts.is_tile_kernel ? 1 : facts.cluster_blocks;
  if (cluster_blocks != 0 && cluster_blocks != volume(kernel.cluster)) {
    throw mismatch("blocks per cluster", volume(kernel.cluster), cluster_blocks);
  }
}

}  // namespace precast::binary
