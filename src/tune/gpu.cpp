#include "tune/gpu.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <chrono>

#include "base/signals.hpp"

namespace precast::tune {
namespace {

template <typename Function>
void find_function(void* driver, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(driver, name));
  if (function == nullptr) throw no_gpu(fmt::format("the driver has no {}", name));
}

}  // namespace

Error no_gpu(const std::string& why) {
  return machine_lacks(
      "there is no GPU to measure on: " + why,
      "run `precast tune --prepare DIR` here, and `precast tune --measure DIR` on one");
}

Gpu::Gpu(double most_seconds) : most_seconds_(most_seconds) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr) throw no_gpu("libcuda.so.1 is not there");
#define PRECAST_FIND(name, parameters) find_function(driver, #name, api_.name);
  RT_CUDA_FUNCTIONS(PRECAST_FIND)
  RT_CUDA_GRAPH_FUNCTIONS(PRECAST_FIND)
  PRECAST_MEASURING_FUNCTIONS(PRECAST_FIND)
#undef PRECAST_FIND
  try {
    void* context = nullptr;
    check(api_.cuInit(0));
    check(api_.cuDevicePrimaryCtxRetain(&context, 0));
    check(api_.cuCtxSetCurrent(context));
  } catch (const GpuFault& fault) {
    throw no_gpu(fault.what());
  }
  const auto attribute = [&](int which) {
    int value = 0;
    check(api_.cuDeviceGetAttribute(&value, which, 0));
    return value;
  };
  constexpr int l2_cache_size = 38;
  std::array<char, 256> name{};
  check(api_.cuDeviceGetName(name.data(), name.size() - 1, 0));
  facts_ = {name.data(),
            (attribute(RT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10) +
                attribute(RT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
            attribute(RT_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
            attribute(RT_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
            attribute(l2_cache_size)};
}

void Gpu::check(int status) const {
  if (status == 0) return;
  const char* name = nullptr;
  api_.cuGetErrorName(status, &name);
  throw GpuFault(name != nullptr ? name : fmt::format("error {}", status));
}

uint64_t Gpu::allocate(size_t bytes) const {
  uint64_t address = 0;
  check(api_.cuMemAlloc_v2(&address, std::max<size_t>(bytes, 1)));
  return address;
}

void Gpu::upload(uint64_t address, std::string_view bytes) const {
  if (!bytes.empty()) check(api_.cuMemcpyHtoD_v2(address, bytes.data(), bytes.size()));
}

std::string Gpu::download(uint64_t address, size_t bytes) const {
  std::string data(bytes, '\0');
  if (bytes > 0) check(api_.cuMemcpyDtoH_v2(data.data(), address, bytes));
  return data;
}

void Gpu::record(size_t event) {
  while (events_.size() <= event) check(api_.cuEventCreate(&events_.emplace_back(), 0));
  check(api_.cuEventRecord(events_[event], nullptr));
}

double Gpu::microseconds_between(size_t first, size_t second) const {
  float milliseconds = 0;
  check(api_.cuEventElapsedTime(&milliseconds, events_.at(first), events_.at(second)));
  return milliseconds * 1000.0;
}

void Gpu::wait() const {
  constexpr int not_ready = 600;
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::duration<double>(most_seconds_);
  int status = 0;
  while ((status = api_.cuStreamQuery(nullptr)) == not_ready) {
    throw_if_interrupted();
    if (std::chrono::steady_clock::now() > deadline)
      throw GpuFault(fmt::format("it was still running after {} seconds", most_seconds_));
  }
  check(status);
}

}  // namespace precast::tune
