// Imitates the kernels of tests/runtime/kernels.py on the host.
#include <numeric>

#include "cuda_state.hpp"

namespace fake {

void imitate_kernel(const std::string& name, const std::vector<std::string>& arguments,
                    unsigned blocks) {
  const auto argument = [&]<typename Value>(size_t index, Value value) {
    std::memcpy(static_cast<void*>(&value), arguments.at(index).data(), arguments[index].size());
    return value;
  };
  constexpr int* pointer = nullptr;
  if (name == "suite_scale") {
    const int* x = argument(0, pointer);
    const int count = std::min(argument(3, 0), static_cast<int>(blocks) * 256);
    std::transform(x, x + count, argument(1, pointer),
                   [&](int value) { return value * argument(2, 0); });
  } else if (name == "suite_count_blocks") {
    *argument(0, pointer) = static_cast<int>(blocks);
  } else if (name == "suite_sum") {
    const int* x = argument(0, pointer);
    *argument(1, pointer) += std::accumulate(x, x + argument(2, 0), 0);
  } else if (name == "suite_copy") {
    // Each block writes two descriptors to its scratch. ASan reports it if that memory was freed.
    std::memset(argument(3, pointer), 0, size_t{blocks} * 256);
    std::copy_n(argument(0, pointer), argument(2, 0), argument(1, pointer));
  }
}

}  // namespace fake
