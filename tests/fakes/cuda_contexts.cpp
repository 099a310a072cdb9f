// Devices, contexts and streams.
#include <atomic>
#include <deque>

#include "cuda_state.hpp"

namespace fake {
namespace {

struct Contexts {
  std::mutex mutex;
  std::deque<CUctx_st> all;
  std::vector<CUcontext> destroyed;
  std::map<CUdevice, CUcontext> primary;
  unsigned long long last_id = 0;
};

Contexts& contexts() {
  static auto* const instance = new Contexts;
  return *instance;
}

std::atomic<bool> is_initialised = false;
thread_local std::vector<CUcontext> context_stack;

// Reuses the address of a destroyed context, as the real driver may.
CUcontext new_context(CUdevice device, unsigned sm_count) {
  Contexts& known = contexts();
  if (known.destroyed.empty()) known.destroyed.push_back(&known.all.emplace_back());
  CUcontext context = known.destroyed.back();
  known.destroyed.pop_back();
  *context = {++known.last_id, device, sm_count};
  return context;
}

const Device& device_at(CUdevice device) { return devices.at(static_cast<size_t>(device)); }
unsigned all_sms(CUdevice device) { return static_cast<unsigned>(device_at(device).sm_count); }

}  // namespace

CUcontext current_context() { return context_stack.empty() ? nullptr : context_stack.back(); }

CUcontext context_of(CUstream stream) {
  return is_special(stream) ? current_context() : stream->context;
}

}  // namespace fake

using fake::context_stack;

CUresult cuInit(unsigned /*flags*/) {
  FAKE_MAY_FAIL(CUresult);
  fake::is_initialised = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = 12080;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  static const std::map<CUresult, const char*> names{
      {CUDA_ERROR_INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE"},
      {CUDA_ERROR_OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY"},
      {CUDA_ERROR_NO_DEVICE, "CUDA_ERROR_NO_DEVICE"},
      {CUDA_ERROR_LAUNCH_FAILED, "CUDA_ERROR_LAUNCH_FAILED"}};
  *name = names.contains(error) ? names.at(error) : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return fake::is_initialised ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  FAKE_MAY_FAIL(CUresult);
  const fake::Device& facts = fake::device_at(device);
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = facts.architecture / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = facts.architecture % 10; break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = facts.sm_count; break;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: *value = fake::supports_pools() ? 1 : 0; break;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: *value = 4096; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *value = facts.shared_bytes; break;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  const std::lock_guard lock(fake::contexts().mutex);
  CUcontext& primary = fake::contexts().primary[device];
  if (primary == nullptr) primary = fake::new_context(device, fake::all_sms(device));
  *context = primary;
  return CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext* context, unsigned /*flags*/, CUdevice device) {
  const std::lock_guard lock(fake::contexts().mutex);
  *context = context_stack.emplace_back(fake::new_context(device, fake::all_sms(device)));
  return CUDA_SUCCESS;
}

CUresult cuCtxDestroy(CUcontext context) {
  const std::lock_guard lock(fake::contexts().mutex);
  std::erase(context_stack, context);
  fake::contexts().destroyed.push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = fake::current_context();
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  if (!context_stack.empty()) context_stack.pop_back();
  if (context != nullptr) context_stack.push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  context_stack.push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  if (context_stack.empty()) return CUDA_ERROR_INVALID_CONTEXT;
  *context = context_stack.back();
  context_stack.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  if (context_stack.empty()) return CUDA_ERROR_INVALID_CONTEXT;
  *device = context_stack.back()->device;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  *id = context->id;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() { return CUDA_SUCCESS; }

CUresult cuCtxGetDevResource(CUcontext context, CUdevResource* resource,
                             CUdevResourceType /*type*/) {
  resource->sm.smCount = context->sm_count;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource* resource,
                                CUdevResourceType /*type*/) {
  resource->sm.smCount = fake::all_sms(device);
  return CUDA_SUCCESS;
}

CUresult cuDevSmResourceSplitByCount(CUdevResource* result, unsigned* /*groups*/,
                                     const CUdevResource* /*input*/, CUdevResource* /*remaining*/,
                                     unsigned /*flags*/, unsigned count) {
  result->sm.smCount = count;
  return CUDA_SUCCESS;
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc* description, CUdevResource* resources,
                                   unsigned /*count*/) {
  *description = reinterpret_cast<CUdevResourceDesc>(resources);
  return CUDA_SUCCESS;
}

CUresult cuGreenCtxCreate(CUgreenCtx* green, CUdevResourceDesc description, CUdevice device,
                          unsigned /*flags*/) {
  const std::lock_guard lock(fake::contexts().mutex);
  *green = reinterpret_cast<CUgreenCtx>(
      fake::new_context(device, reinterpret_cast<CUdevResource*>(description)->sm.smCount));
  return CUDA_SUCCESS;
}

CUresult cuGreenCtxStreamCreate(CUstream* stream, CUgreenCtx green, unsigned /*flags*/,
                                int /*priority*/) {
  *stream = new CUstream_st{reinterpret_cast<CUcontext>(green), true};
  return CUDA_SUCCESS;
}

CUresult cuStreamGetGreenCtx(CUstream stream, CUgreenCtx* green) {
  *green = stream->is_green ? reinterpret_cast<CUgreenCtx>(stream->context) : nullptr;
  return CUDA_SUCCESS;
}

CUresult cuCtxFromGreenCtx(CUcontext* context, CUgreenCtx green) {
  *context = reinterpret_cast<CUcontext>(green);
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  if (context_stack.empty()) return CUDA_ERROR_INVALID_CONTEXT;
  *stream = new CUstream_st{context_stack.back()};
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  delete stream;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  FAKE_MAY_FAIL(CUresult);
  *context = fake::context_of(stream);
  // CUDA 12 behaves like this. The GPU tests cover later releases, with the real driver.
  if (!fake::is_special(stream) && stream->is_green) return CUDA_ERROR_NOT_SUPPORTED;
  return *context != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}
