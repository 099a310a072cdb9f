// The properties of a kernel, read from its compiled image. Precast trusts these over anything that
// the compiler reports.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "binary/elf.hpp"

namespace precast::binary {

struct ParameterSlot {
  uint32_t offset;
  uint32_t bytes;

  bool operator==(const ParameterSlot&) const = default;
};

struct KernelFacts {
  std::string architecture;  // named as a target is: sm_90a, gfx942
  std::vector<ParameterSlot> parameters{};
  uint32_t parameter_base = 0;    // the address of offset 0, which affects alignment
  uint32_t required_threads = 0;  // 0 if any block size will do
  uint32_t cluster_blocks = 0;    // 0 if any cluster size will do
  std::array<uint32_t, 3> cluster{1, 1, 1};
  uint32_t most_threads = 0;  // from __launch_bounds__, or 0
  uint32_t static_shared_bytes = 0;
  uint32_t registers = 0;
  // True for a kernel of Tile IR. Its launch names one thread and no cluster, and the driver takes
  // the real block and cluster from the image.
  bool is_tile_kernel = false;
};

// Reads a cubin or an hsaco file. Throws MalformedImage.
KernelFacts read_kernel_facts(std::string_view image, std::string_view function);

std::vector<std::string> functions_of_cubin(const Elf& elf);
KernelFacts read_cubin(const Elf& elf, std::string_view function);
KernelFacts read_hsaco(const Elf& elf, std::string_view function);

}  // namespace precast::binary
