// The GPU's facts, memory and timing events, through the CUDA driver alone. tune/launcher.hpp
// enqueues the work. After a fault or a hang, only a new process can use the GPU.
#pragma once

#include <runtime/cuda_api.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace precast::tune {

struct GpuFault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

Error no_gpu(const std::string& why);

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

// Device 0 and its null stream. The methods throw GpuFault.
class Gpu {
 public:
  // Throws Error if there is no GPU.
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

  void record(size_t event);
  [[nodiscard]] double microseconds_between(size_t first, size_t second) const;
  // Waits for all enqueued work. Throws if that takes longer than `most_seconds`.
  void wait() const;

 private:
  void check(int status) const;

  // It also has the runtime's functions, so an old driver is reported before compiling starts.
  struct Api {
    RT_CUDA_FUNCTIONS(RT_DECLARE_FUNCTION)
    RT_CUDA_GRAPH_FUNCTIONS(RT_DECLARE_FUNCTION)
    PRECAST_MEASURING_FUNCTIONS(RT_DECLARE_FUNCTION)
  };
  Api api_{};
  Facts facts_;
  double most_seconds_;
  std::vector<void*> events_;
};

}  // namespace precast::tune
