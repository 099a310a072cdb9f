// A fake libamdhip64.so, written against HIP's own header. It runs no kernels.
#include <hip/hip_runtime_api.h>

#include <array>

#include "recorder.hpp"

struct ihipStream_t {
  int device;
};

struct ihipModuleSymbol_t {
  std::string name;
  precast::binary::KernelFacts facts;
  int device;
};

struct ihipModule_t {
  std::string image;
  ihipModuleSymbol_t function;
};

namespace {

// tests/harness/drivers.py lists these too.
constexpr std::array<std::string_view, 4> device_names{
    "gfx942:sramecc+:xnack-", "gfx950:sramecc+:xnack-", "gfx90a", "gfx942"};
thread_local int current_device = 0;

std::string_view name_of(int device) { return device_names.at(static_cast<size_t>(device)); }

int device_of(hipStream_t stream) {
  return reinterpret_cast<uintptr_t>(stream) <= 2 ? current_device : stream->device;
}

hipError_t launch(hipFunction_t function, const fake::Json& grid, unsigned threads,
                  unsigned shared_bytes, hipStream_t stream, void** parameters,
                  const fake::Json& attributes) {
  if (function->device != device_of(stream) || function->device != current_device)
    return hipErrorInvalidDevice;
  if (threads > function->facts.required_threads) return hipErrorInvalidValue;
  fake::record(
      {{"kind", "launch"},
       {"function", function->name},
       {"code", function->facts.architecture},
       {"device", function->device},
       {"grid", grid},
       {"threads", threads},
       {"shared_bytes", shared_bytes},
       {"attributes", attributes},
       {"arguments", fake::in_hexadecimal(fake::read_arguments(function->facts, parameters))}});
  return hipSuccess;
}

hipError_t fill(hipDeviceptr_t address, size_t bytes, int value) {
  fake::record({{"kind", "fill"},
                {"address", reinterpret_cast<uintptr_t>(address)},
                {"bytes", bytes},
                {"value", value}});
  return hipSuccess;
}

hipError_t allocate(void** address, size_t bytes) {
  constexpr size_t alignment = 256;
  *address = std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
  fake::record(
      {{"kind", "allocate"}, {"address", reinterpret_cast<uintptr_t>(*address)}, {"bytes", bytes}});
  return hipSuccess;
}

}  // namespace

hipError_t hipInit(unsigned /*flags*/) {
  FAKE_MAY_FAIL(hipError_t);
  return hipSuccess;
}

const char* hipGetErrorName(hipError_t error) {
  return error == hipErrorLaunchFailure ? "hipErrorLaunchFailure" : "hipErrorUnknown";
}

hipError_t hipGetDevice(int* device) {
  *device = current_device;
  return hipSuccess;
}

hipError_t hipSetDevice(int device) {
  current_device = device;
  return hipSuccess;
}

hipError_t hipStreamCreate(hipStream_t* stream) {
  *stream = new ihipStream_t{current_device};
  return hipSuccess;
}

hipError_t hipStreamGetDevice(hipStream_t stream, hipDevice_t* device) {
  *device = device_of(stream);
  return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
  *properties = {};
  name_of(device).copy(static_cast<char*>(properties->gcnArchName),
                       sizeof properties->gcnArchName - 1);
  const bool is_newer = name_of(device).starts_with("gfx950");
  properties->sharedMemPerBlock = size_t{is_newer ? 160U : 64U} << 10U;
  properties->multiProcessorCount = is_newer ? 256 : 304;
  properties->memoryPoolsSupported = fake::supports_pools() ? 1 : 0;
  return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int /*device*/) {
  if (attribute != hipDeviceAttributeMemoryPoolsSupported) return hipErrorInvalidValue;
  *value = fake::supports_pools() ? 1 : 0;
  return hipSuccess;
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  FAKE_MAY_REJECT(hipError_t, fake::copy_of_image(image));
  *module = new ihipModule_t{fake::copy_of_image(image), {"", {}, current_device}};
  fake::record({{"kind", "load"}, {"device", current_device}});
  return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module) {
  delete module;
  fake::record({{"kind", "unload"}});
  return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  FAKE_MAY_REJECT(hipError_t, module->image);
  module->function.name = name;
  module->function.facts = precast::binary::read_kernel_facts(module->image, name);
  *function = &module->function;
  const bool fits =
      name_of(module->function.device).starts_with(module->function.facts.architecture);
  return fits ? hipSuccess : hipErrorNoBinaryForGpu;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned x, unsigned y, unsigned z,
                                 unsigned block_x, unsigned block_y, unsigned block_z,
                                 unsigned shared_bytes, hipStream_t stream, void** parameters,
                                 void** /*extra*/) {
  FAKE_MAY_FAIL(hipError_t);
  return launch(function, {x, y, z}, block_x * block_y * block_z, shared_bytes, stream, parameters,
                fake::Json::object());
}

hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t function, unsigned x, unsigned y,
                                            unsigned z, unsigned block_x, unsigned block_y,
                                            unsigned block_z, unsigned shared_bytes,
                                            hipStream_t stream, void** parameters) {
  return launch(function, {x, y, z}, block_x * block_y * block_z, shared_bytes, stream, parameters,
                {{"cooperative", 1}});
}

// A capture stores nothing here. Launches are recorded when they are made.
hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* /*mode*/) { return hipSuccess; }
hipError_t hipStreamBeginCapture(hipStream_t /*stream*/, hipStreamCaptureMode /*mode*/) {
  return hipSuccess;
}
hipError_t hipGraphExecDestroy(hipGraphExec_t /*executable*/) { return hipSuccess; }
hipError_t hipGraphDestroy(hipGraph_t /*graph*/) { return hipSuccess; }
hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned /*flags*/) {
  return hipStreamCreate(stream);
}
hipError_t hipMalloc(void** address, size_t bytes) { return allocate(address, bytes); }
hipError_t hipFree(void* address) { return hipFreeAsync(address, nullptr); }

hipError_t hipMemcpyWithStream(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                               hipStream_t stream) {
  if (kind != hipMemcpyHostToDevice || device_of(stream) != current_device)
    return hipErrorInvalidValue;
  fake::record({{"kind", "upload"}, {"to", reinterpret_cast<uintptr_t>(to)}, {"bytes", bytes}});
  std::memcpy(to, from, bytes);
  return hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t /*stream*/) { return hipSuccess; }

hipError_t hipStreamDestroy(hipStream_t stream) {
  delete stream;
  return hipSuccess;
}

hipError_t hipStreamIsCapturing(hipStream_t /*stream*/, hipStreamCaptureStatus* status) {
  *status = hipStreamCaptureStatusNone;
  return hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  *graph = reinterpret_cast<hipGraph_t>(stream);
  return hipSuccess;
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph,
                                        unsigned long long /*flags*/) {
  *executable = reinterpret_cast<hipGraphExec_t>(graph);
  fake::record({{"kind", "instantiate"}});
  return hipSuccess;
}

hipError_t hipGraphExecUpdate(hipGraphExec_t /*executable*/, hipGraph_t /*graph*/,
                              hipGraphNode_t* /*node*/, hipGraphExecUpdateResult* /*result*/) {
  fake::record({{"kind", "update"}});
  return hipSuccess;
}

hipError_t hipGraphLaunch(hipGraphExec_t /*executable*/, hipStream_t stream) {
  if (device_of(stream) != current_device) return hipErrorInvalidDevice;
  fake::record({{"kind", "replay"}});
  return hipSuccess;
}

hipError_t hipMallocAsync(void** address, size_t bytes, hipStream_t /*stream*/) {
  return fake::supports_pools() ? allocate(address, bytes) : hipErrorNotSupported;
}

hipError_t hipFreeAsync(void* address, hipStream_t /*stream*/) {
  fake::record({{"kind", "free"}, {"address", reinterpret_cast<uintptr_t>(address)}});
  std::free(address);
  return hipSuccess;
}

hipError_t hipMemsetD8Async(hipDeviceptr_t address, unsigned char value, size_t count,
                            hipStream_t /*stream*/) {
  return fill(address, count, value);
}

hipError_t hipMemsetD16Async(hipDeviceptr_t address, unsigned short value, size_t count,
                             hipStream_t /*stream*/) {
  return fill(address, 2 * count, value);
}

hipError_t hipMemsetD32Async(hipDeviceptr_t address, int value, size_t count,
                             hipStream_t /*stream*/) {
  return fill(address, 4 * count, value);
}

hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes,
                              hipStream_t /*stream*/) {
  fake::record({{"kind", "copy"},
                {"to", reinterpret_cast<uintptr_t>(to)},
                {"from", reinterpret_cast<uintptr_t>(from)},
                {"bytes", bytes}});
  return hipSuccess;
}
