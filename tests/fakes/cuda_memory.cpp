// Allocations, fills, copies and tensor maps.
#include <atomic>
#include <cstdlib>
#include <utility>

#include "cuda_state.hpp"

struct CUmemPoolHandle_st {
  CUdevice device;
};

namespace {

std::atomic<int> live_pools = 0;
// An upload reads its source as late as it may, so that a source that changes too early shows.
thread_local std::vector<std::function<void()>> waiting_uploads;

void* as_pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

// Lower addresses are never accessed, so tests can pass small addresses that they made up.
bool is_real(CUdeviceptr address) { return address >= CUdeviceptr{1} << 40U; }

template <typename Element>
CUresult fill(CUdeviceptr address, Element value, size_t count, CUstream stream) {
  if (fake::current_context() != fake::context_of(stream)) return CUDA_ERROR_INVALID_CONTEXT;
  fake::record(
      {{"kind", "fill"}, {"address", address}, {"bytes", count * sizeof value}, {"value", value}});
  if (is_real(address)) {
    fake::enqueue(stream,
                  [=] { std::fill_n(static_cast<Element*>(as_pointer(address)), count, value); });
  }
  return CUDA_SUCCESS;
}

CUresult allocate(CUdeviceptr* address, size_t bytes) {
  if (fake::current_context() == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  constexpr size_t alignment = 256;
  // A block this large gets its own mapping, which puts it above the made-up addresses.
  constexpr size_t least_bytes = size_t{1} << 20U;
  *address = reinterpret_cast<CUdeviceptr>(
      std::aligned_alloc(alignment, (bytes / least_bytes + 1) * least_bytes));
  return CUDA_SUCCESS;
}

}  // namespace

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  FAKE_MAY_FAIL(CUresult);
  return fake::forbids_unsafe_calls() ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
                                      : allocate(address, bytes);
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t bytes, unsigned /*flags*/) {
  return cuMemAlloc(address, bytes);
}

CUresult cuMemFree(CUdeviceptr address) {
  std::free(as_pointer(address));
  return CUDA_SUCCESS;
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  std::memcpy(as_pointer(to), as_pointer(from), bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return cuMemcpy(to, reinterpret_cast<CUdeviceptr>(from), bytes);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream /*stream*/) {
  FAKE_MAY_FAIL(CUresult);
  fake::record({{"kind", "upload"}, {"to", to}, {"bytes", bytes}});
  waiting_uploads.emplace_back([=] { cuMemcpyHtoD(to, from, bytes); });
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream /*stream*/) {
  for (const auto& upload : std::exchange(waiting_uploads, {})) upload();
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  FAKE_MAY_FAIL(CUresult);
  *memory = std::malloc(bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* memory) {
  std::free(memory);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return cuMemcpy(reinterpret_cast<CUdeviceptr>(to), from, bytes);
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  if (fake::forbids_unsafe_calls()) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (!fake::supports_pools()) return CUDA_ERROR_NOT_SUPPORTED;
  if (properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
      properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  *pool = new CUmemPoolHandle_st{properties->location.id};
  ++live_pools;
  return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  --live_pools;
  delete pool;
  return CUDA_SUCCESS;
}

extern "C" int fake_count_pools() { return live_pools; }

CUresult cuMemPoolSetAttribute(CUmemoryPool /*pool*/, CUmemPool_attribute /*attribute*/,
                               void* /*value*/) {
  return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
  FAKE_MAY_FAIL(CUresult);
  if (pool->device != fake::context_of(stream)->device) return CUDA_ERROR_INVALID_VALUE;
  const CUresult status = allocate(address, bytes);
  fake::record({{"kind", "allocate"}, {"address", *address}, {"bytes", bytes}});
  return status;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  fake::record({{"kind", "free"}, {"address", address}});
  // A graph keeps its memory until it is destroyed.
  const std::shared_ptr<void> memory(as_pointer(address), std::free);
  fake::enqueue(stream, [memory] {});
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t count, CUstream stream) {
  FAKE_MAY_FAIL(CUresult);
  return fill(address, value, count, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr address, unsigned short value, size_t count,
                          CUstream stream) {
  return fill(address, value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count, CUstream stream) {
  return fill(address, value, count, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  fake::record({{"kind", "copy"}, {"to", to}, {"from", from}, {"bytes", bytes}});
  if (is_real(to) && is_real(from)) fake::enqueue(stream, [=] { cuMemcpy(to, from, bytes); });
  return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* base, const cuuint64_t* shape, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* /*steps*/,
                                CUtensorMapInterleave /*interleave*/, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion /*promotion*/,
                                CUtensorMapFloatOOBfill padding) {
  if (fake::current_context() == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (reinterpret_cast<uintptr_t>(map) % 64 != 0) return CUDA_ERROR_INVALID_VALUE;
  std::memset(map, 0xff, sizeof *map);
  map->opaque[0] = reinterpret_cast<uintptr_t>(base);
  fake::record({{"kind", "tensor_map"},
                {"base", map->opaque[0]},
                {"data_type", type},
                {"shape", std::vector(shape, shape + rank)},
                {"strides", std::vector(strides, strides + rank - 1)},
                {"box", std::vector(box, box + rank)},
                {"swizzle", swizzle},
                {"fill", padding}});
  return CUDA_SUCCESS;
}
