// Enqueues launches, fills and copies for `precast tune`, through the code in runtime/ that every
// library ships. So tuning times the same driver calls that the built library makes.
#pragma once

#include <functional>

#include "tune/gpu.hpp"
#include "tune/plan.hpp"

namespace precast::tune {

// Enqueues some steps each time that it is called.
using Work = std::function<void()>;

// Dimensions run from the outermost. The last three members are CUDA's enumerators.
struct TensorMapValue {
  uint64_t base;
  std::vector<uint64_t> shape;
  std::vector<uint64_t> stride_bytes;
  std::vector<uint32_t> box;
  int data_type;
  int swizzle;
  int fill;
};

// The bits of a number or of an address, a tensor map, or the bytes of a struct.
using ArgumentValue = std::variant<uint64_t, TensorMapValue, std::string>;

// All work goes to the null stream. The methods throw GpuFault. The runtime keeps its state in
// static variables, so a process can make only one Launcher.
class Launcher {
 public:
  // `kernels` must outlive it. Throws Error if the runtime cannot use the driver.
  Launcher(const std::map<std::string, planned::Kernel>& kernels, fs::path bundle);
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  ~Launcher();

  [[nodiscard]] const planned::Kernel& kernel(const std::string& key) const {
    return kernels_.at(key);
  }

  // Checks the grid, loads the kernel and encodes the tensor maps. The result only launches.
  Work prepare_launch(const std::string& key, const std::array<int64_t, 3>& sizes,
                      const std::vector<ArgumentValue>& arguments);
  void fill(uint64_t address, size_t count, uint32_t element_bytes, uint32_t pattern);
  void copy(uint64_t to, uint64_t from, size_t bytes);

 private:
  struct Runtime;

  const std::map<std::string, planned::Kernel>& kernels_;
  fs::path bundle_;
  std::unique_ptr<Runtime> runtime_;
};

}  // namespace precast::tune
