// The GPU, through its driver alone. After a fault or a hang, only a new process can use it.
#pragma once

#include <runtime/cuda_api.h>

#include <array>

#include "base/files.hpp"
#include "base/json.hpp"

namespace precast::tune {

struct GpuFault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// clang-format off
#define PRECAST_MEASURING_FUNCTIONS(X)                   \
  X(cuDeviceGetName, (char*, int, int))                  \
  X(cuMemcpyHtoD_v2, (uint64_t, const void*, size_t))    \
  X(cuMemcpyDtoH_v2, (void*, uint64_t, size_t))          \
  X(cuStreamQuery, (void*))                              \
  X(cuEventCreate, (void**, unsigned))                   \
  X(cuEventRecord, (void*, void*))                       \
  X(cuEventElapsedTime, (float*, void*, void*))
// clang-format on

// All work goes to the null stream. Its methods throw GpuFault.
class Gpu {
 public:
  // Throws Error if there is none.
  explicit Gpu(double most_seconds);

  struct Facts {
    std::string name;
    int architecture = 0;
    int sm_count = 0;
    int shared_bytes = 0;
    int cache_bytes = 0;
  };
  [[nodiscard]] const Facts& facts() const { return facts_; }

  [[nodiscard]] uint64_t allocate(size_t bytes) const;
  void release(uint64_t address) const { api_.cuMemFree_v2(address); }
  void upload(uint64_t address, std::string_view bytes) const;
  [[nodiscard]] std::string download(uint64_t address, size_t bytes) const;
  void copy(uint64_t to, uint64_t from, size_t bytes) const;
  void fill(uint64_t address, size_t count, uint32_t element_bytes, uint32_t pattern) const;

  // `kernel` is as `kernel_json` gives it.
  [[nodiscard]] void* load(const Json& kernel, const std::string& image) const;
  void launch(void* function, const Json& kernel, std::array<uint32_t, 3> grid,
              void** parameters) const;
  // Dimensions run from the innermost, and `encoding` is the type, the swizzle and the fill.
  void encode(RtTensorMap& map, uint64_t base, const std::vector<uint64_t>& shape,
              const std::vector<uint64_t>& stride_bytes, const std::vector<uint32_t>& box,
              std::array<int, 3> encoding) const;

  void record(size_t event);
  [[nodiscard]] double microseconds_between(size_t first, size_t second) const;
  // It throws if the work is not done within the time limit.
  void wait() const;

 private:
  void check(int status) const;

  struct Api {
    RT_CUDA_FUNCTIONS(RT_DECLARE_FUNCTION)
    RT_CUDA_GRAPH_FUNCTIONS(RT_DECLARE_FUNCTION)
    PRECAST_MEASURING_FUNCTIONS(RT_DECLARE_FUNCTION)
  };
  Api api_{};
  Facts facts_;
  int driver_version_ = 0;
  double most_seconds_;
  std::vector<void*> events_;
};

}  // namespace precast::tune
