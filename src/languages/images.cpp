#include "languages/images.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/hash.hpp"

namespace precast::languages {

Kernel load_kernel(const messages::Image& image, const std::string& function, const Target& target,
                   binary::KernelFacts& facts) {
  Kernel kernel{.function = function,
                .target = &target,
                .image = decode_base64(image.binary),
                .generators = image.generators};
  try {
    facts = binary::read_kernel_facts(kernel.image, function);
  } catch (const binary::MalformedImage& error) {
    throw failure(fmt::format("cannot read the binary of `{}`: {}", function, error.what()));
  }
  kernel.registers = facts.registers;
  if (target.is_ptx()) kernel.image = image.ptx;
  kernel.digest = sha256(kernel.image);
  return kernel;
}

std::string find_exceeded_limit(const Kernel& kernel, uint32_t static_shared_bytes,
                                uint32_t tensor_memory_columns) {
  constexpr uint32_t most_threads = 1024;
  constexpr uint32_t most_registers = 65536;
  constexpr uint32_t most_tensor_columns = 512;
  const Target& target = *kernel.target;
  const bool is_nvidia = target.vendor == Target::Vendor::nvidia;
  const uint32_t threads = kernel.block[0] * kernel.block[1] * kernel.block[2];
  // Each thread gets registers in multiples of 8, and the hardware counts whole groups of four
  // warps.
  const uint32_t counted_threads = (threads + 127) / 128 * 128;
  const uint32_t registers = is_nvidia ? (kernel.registers + 7) / 8 * 8 * counted_threads : 0;
  for (const auto& [needed, limit, unit] : std::vector<std::tuple<uint32_t, uint32_t, std::string>>{
           {kernel.shared_bytes + static_shared_bytes, target.shared_bytes,
            "bytes of shared memory"},
           {threads, most_threads, "threads"},
           {registers, most_registers, "registers"},
           {tensor_memory_columns, most_tensor_columns, "columns of tensor memory"},
           {kernel.cluster[0] * kernel.cluster[1] * kernel.cluster[2],
            is_nvidia && target.architecture >= 90 ? 16 : 1, "blocks in a cluster"}}) {
    if (needed > limit)
      return fmt::format("it needs {} {}, and {} has {}", needed, unit, target.name, limit);
  }
  return {};
}

Exprs count_in_clusters(Launch& launch) {
  using expr::Op;
  Exprs conditions;
  for (size_t axis = 0; axis < 3; ++axis) {
    const Expr blocks = Expr::integer(launch.kernel->cluster.at(axis));
    if (blocks.is(int64_t{1})) continue;
    Expr& size = launch.grid.at(axis);
    conditions.push_back(Expr::make(Op::equal, {Expr::make(Op::modulo, {size, blocks}), Expr()}));
    size = Expr::make(Op::cdiv, {size, blocks});
  }
  return conditions;
}

}  // namespace precast::languages
