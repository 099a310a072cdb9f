#include "tune/gpu.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <chrono>

#include "base/error.hpp"
#include "base/signals.hpp"

namespace precast::tune {
namespace {

Error no_gpu(const std::string& why) {
  return machine_lacks(
      "there is no GPU to measure on: " + why,
      "run `precast tune --prepare DIR` here, and `precast tune --measure DIR` on one");
}

template <typename Function>
void find_function(void* driver, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(driver, name));
  if (function == nullptr) throw no_gpu(fmt::format("the driver has no {}", name));
}

}  // namespace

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
  check(api_.cuDriverGetVersion(&driver_version_));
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

void Gpu::copy(uint64_t to, uint64_t from, size_t bytes) const {
  if (bytes > 0) check(api_.cuMemcpyDtoDAsync_v2(to, from, bytes, nullptr));
}

void Gpu::fill(uint64_t address, size_t count, uint32_t element_bytes, uint32_t pattern) const {
  if (count == 0) return;
  if (element_bytes == 1)
    return check(api_.cuMemsetD8Async(address, static_cast<uint8_t>(pattern), count, nullptr));
  if (element_bytes == 2)
    return check(api_.cuMemsetD16Async(address, static_cast<uint16_t>(pattern), count, nullptr));
  check(api_.cuMemsetD32Async(address, pattern, count, nullptr));
}

void* Gpu::load(const Json& kernel, const std::string& image) const {
  void* library = nullptr;
  void* function = nullptr;
  check(api_.cuLibraryLoadData(&library, image.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  check(api_.cuLibraryGetKernel(&function, library, kernel.value("function", "").c_str()));
  check(api_.cuKernelSetAttribute(RT_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                  kernel.at("shared_bytes"), function, 0));
  if (kernel.at("cluster") != Json{1, 1, 1})
    check(api_.cuKernelSetAttribute(RT_CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1,
                                    function, 0));
  return function;
}

void Gpu::launch(void* function, const Json& kernel, std::array<uint32_t, 3> grid,
                 void** parameters) const {
  if (contains(grid, 0U)) return;
  const std::array<uint32_t, 3> block = kernel.at("block");
  const std::array<uint32_t, 3> cluster = kernel.at("cluster");
  std::vector<RtCuLaunchAttribute> attributes;
  if (kernel.at("is_cooperative")) attributes.push_back({RT_CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {1}});
  if (cluster != std::array{1U, 1U, 1U}) {
    attributes.push_back(
        {RT_CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {cluster[0], cluster[1], cluster[2]}});
    attributes.push_back({RT_CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
                          {RT_CU_CLUSTER_SCHEDULING_POLICY_SPREAD}});
  }
  const RtCuLaunchConfig config{{grid[0] * cluster[0], grid[1] * cluster[1], grid[2] * cluster[2]},
                                {block[0], block[1], block[2]},
                                kernel.at("shared_bytes"),
                                nullptr,
                                attributes.data(),
                                static_cast<uint32_t>(attributes.size())};
  check(api_.cuLaunchKernelEx(&config, function, parameters, nullptr));
}

void Gpu::encode(RtTensorMap& map, uint64_t base, const std::vector<uint64_t>& shape,
                 const std::vector<uint64_t>& stride_bytes, const std::vector<uint32_t>& box,
                 std::array<int, 3> encoding) const {
  const std::vector<uint32_t> steps(shape.size(), 1);
  check(api_.cuTensorMapEncodeTiled(&map, encoding[0], static_cast<uint32_t>(shape.size()),
                                    reinterpret_cast<void*>(base), shape.data(),
                                    stride_bytes.data() + 1, box.data(), steps.data(),
                                    RT_CU_TENSOR_MAP_INTERLEAVE_NONE, encoding[1],
                                    RT_CU_TENSOR_MAP_L2_PROMOTION_L2_128B, encoding[2]));
  rt_mend_tensor_map(&map, driver_version_, static_cast<uint32_t>(shape.size()), shape.data(),
                     stride_bytes.data());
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
