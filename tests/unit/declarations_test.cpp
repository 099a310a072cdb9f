// Checks the runtime's own declarations of CUDA and HIP against the vendors' headers.
#include <cuda.h>
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>
#include <runtime/cuda_api.h>
#include <runtime/hip_api.h>

#include <type_traits>

namespace {

// Two types are passed alike if they have the same size. Two pointers must also point at types that
// are passed alike, unless ours is `void*`.
template <typename Ours, typename Theirs>
constexpr bool passes_alike() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using OurTarget = std::remove_pointer_t<Ours>;
    if constexpr (std::is_void_v<OurTarget>) {
      return true;
    } else {
      return passes_alike<OurTarget, std::remove_pointer_t<Theirs>>();
    }
  } else {
    return sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
  }
}

template <typename OurResult, typename... Ours, typename TheirResult, typename... Theirs>
constexpr bool is_called_alike(OurResult (* /*ours*/)(Ours...),
                               TheirResult (* /*theirs*/)(Theirs...)) {
  return passes_alike<OurResult, TheirResult>() && (passes_alike<Ours, Theirs>() && ...);
}

#define EXPECT_ALIKE(table, name) \
  EXPECT_TRUE(is_called_alike(decltype(table::name){}, decltype(&(name)){})) << #name;
#define EXPECT_HIP_ALIKE(name, parameters) EXPECT_ALIKE(RtHipApi, name)
#define EXPECT_CUDA_ALIKE(name, parameters) EXPECT_ALIKE(RtCudaApi, name)
#define EXPECT_SAME_PLACE(Ours, ours, Theirs, theirs) \
  EXPECT_EQ(offsetof(Ours, ours), offsetof(Theirs, theirs))

}  // namespace

// HIP overloads these names for C++, so their C forms have to be picked out.
namespace c_only {
using CFunction =
    std::remove_pointer_t<decltype(static_cast<hipError_t (*)(void**, size_t, hipStream_t)>(
        ::hipMallocAsync))>;
CFunction hipMallocAsync;
std::remove_pointer_t<decltype(static_cast<hipError_t (*)(void**, size_t)>(::hipMalloc))> hipMalloc;
}  // namespace c_only

TEST(Declarations, CudaFunctions) {
  RT_CUDA_FUNCTIONS(EXPECT_CUDA_ALIKE);
  RT_CUDA_GRAPH_FUNCTIONS(EXPECT_CUDA_ALIKE);
  RT_CUDA_OPTIONAL_FUNCTIONS(EXPECT_CUDA_ALIKE);
}

TEST(Declarations, CudaStructs) {
  EXPECT_EQ(sizeof(RtCuLaunchAttribute), sizeof(CUlaunchAttribute));
  EXPECT_SAME_PLACE(RtCuLaunchAttribute, value, CUlaunchAttribute, value);
  EXPECT_SAME_PLACE(RtCuLaunchConfig, block, CUlaunchConfig, blockDimX);
  EXPECT_SAME_PLACE(RtCuLaunchConfig, shared_bytes, CUlaunchConfig, sharedMemBytes);
  EXPECT_SAME_PLACE(RtCuLaunchConfig, stream, CUlaunchConfig, hStream);
  EXPECT_SAME_PLACE(RtCuLaunchConfig, attributes, CUlaunchConfig, attrs);
  EXPECT_SAME_PLACE(RtCuLaunchConfig, attribute_count, CUlaunchConfig, numAttrs);
  EXPECT_SAME_PLACE(RtCuMemPoolProps, location_type, CUmemPoolProps, location.type);
  EXPECT_SAME_PLACE(RtCuMemPoolProps, location_id, CUmemPoolProps, location.id);
  EXPECT_SAME_PLACE(RtCuDevResource, sm_count, CUdevResource, sm.smCount);
  EXPECT_GE(alignof(RtTensorMap), alignof(CUtensorMap));
}

#define EXPECT_CU_CONSTANT(name) EXPECT_EQ(int{RT_CU_##name}, static_cast<int>(CU_##name))
#define EXPECT_CU_ERROR(name) \
  EXPECT_EQ(int{RT_CU_ERROR_##name}, static_cast<int>(CUDA_ERROR_##name))

TEST(Declarations, CudaConstants) {
  EXPECT_CU_ERROR(STUB_LIBRARY);
  EXPECT_CU_ERROR(NO_DEVICE);
  EXPECT_CU_ERROR(INVALID_IMAGE);
  EXPECT_CU_ERROR(NO_BINARY_FOR_GPU);
  EXPECT_CU_ERROR(INVALID_PTX);
  EXPECT_CU_ERROR(JIT_COMPILER_NOT_FOUND);
  EXPECT_CU_ERROR(UNSUPPORTED_PTX_VERSION);
  EXPECT_CU_ERROR(JIT_COMPILATION_DISABLED);
  EXPECT_CU_ERROR(INVALID_SOURCE);
  EXPECT_CU_ERROR(NOT_SUPPORTED);
  EXPECT_CU_ERROR(SYSTEM_DRIVER_MISMATCH);
  EXPECT_CU_ERROR(COMPAT_NOT_SUPPORTED_ON_DEVICE);
  EXPECT_EQ(int{RT_CU_STREAM_PER_THREAD}, reinterpret_cast<intptr_t>(CU_STREAM_PER_THREAD));
  EXPECT_CU_CONSTANT(STREAM_NON_BLOCKING);
  EXPECT_CU_CONSTANT(STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_CU_CONSTANT(DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_CU_CONSTANT(DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_CU_CONSTANT(DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_CU_CONSTANT(DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  EXPECT_CU_CONSTANT(DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED);
  EXPECT_CU_CONSTANT(DEV_RESOURCE_TYPE_SM);
  EXPECT_CU_CONSTANT(FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  EXPECT_CU_CONSTANT(FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
  EXPECT_CU_CONSTANT(LAUNCH_ATTRIBUTE_COOPERATIVE);
  EXPECT_CU_CONSTANT(LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
  EXPECT_CU_CONSTANT(LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE);
  EXPECT_CU_CONSTANT(LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  EXPECT_CU_CONSTANT(CLUSTER_SCHEDULING_POLICY_SPREAD);
  EXPECT_CU_CONSTANT(MEM_ALLOCATION_TYPE_PINNED);
  EXPECT_CU_CONSTANT(MEM_LOCATION_TYPE_DEVICE);
  EXPECT_CU_CONSTANT(MEMPOOL_ATTR_RELEASE_THRESHOLD);
  EXPECT_CU_CONSTANT(TENSOR_MAP_INTERLEAVE_NONE);
  EXPECT_CU_CONSTANT(TENSOR_MAP_L2_PROMOTION_L2_128B);
}

TEST(Declarations, HipFunctions) {
  using c_only::hipMalloc;
  using c_only::hipMallocAsync;
  RT_HIP_GRAPH_FUNCTIONS(EXPECT_HIP_ALIKE);
  RT_HIP_OPTIONAL_FUNCTIONS(EXPECT_HIP_ALIKE);
  RT_HIP_FUNCTIONS(EXPECT_HIP_ALIKE)
  EXPECT_ALIKE(RtHipApi, hipGetErrorName)
}

TEST(Declarations, HipStructsAndConstants) {
  EXPECT_EQ(sizeof(RtHipDeviceProperties), sizeof(hipDeviceProp_tR0600));
  EXPECT_SAME_PLACE(RtHipDeviceProperties, shared_bytes, hipDeviceProp_tR0600, sharedMemPerBlock);
  EXPECT_SAME_PLACE(RtHipDeviceProperties, multiprocessors, hipDeviceProp_tR0600,
                    multiProcessorCount);
  EXPECT_SAME_PLACE(RtHipDeviceProperties, architecture, hipDeviceProp_tR0600, gcnArchName);
  EXPECT_EQ(int{RT_HIP_ERROR_INSUFFICIENT_DRIVER}, static_cast<int>(hipErrorInsufficientDriver));
  EXPECT_EQ(int{RT_HIP_ERROR_NO_DEVICE}, static_cast<int>(hipErrorNoDevice));
  EXPECT_EQ(int{RT_HIP_ERROR_INVALID_DEVICE}, static_cast<int>(hipErrorInvalidDevice));
  EXPECT_EQ(int{RT_HIP_ERROR_INVALID_IMAGE}, static_cast<int>(hipErrorInvalidImage));
  EXPECT_EQ(int{RT_HIP_ERROR_NO_BINARY_FOR_GPU}, static_cast<int>(hipErrorNoBinaryForGpu));
  EXPECT_EQ(int{RT_HIP_ERROR_INVALID_KERNEL_FILE}, static_cast<int>(hipErrorInvalidKernelFile));
  EXPECT_EQ(int{RT_HIP_ERROR_INVALID_SOURCE}, static_cast<int>(hipErrorInvalidSource));
  EXPECT_EQ(int{RT_HIP_ERROR_SHARED_OBJECT_INIT_FAILED},
            static_cast<int>(hipErrorSharedObjectInitFailed));
  EXPECT_EQ(int{RT_HIP_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED},
            static_cast<int>(hipDeviceAttributeMemoryPoolsSupported));
  EXPECT_EQ(int{RT_HIP_STREAM_NON_BLOCKING}, hipStreamNonBlocking);
  EXPECT_EQ(int{RT_HIP_STREAM_CAPTURE_MODE_RELAXED}, static_cast<int>(hipStreamCaptureModeRelaxed));
  EXPECT_EQ(int{RT_HIP_STREAM_PER_THREAD}, reinterpret_cast<intptr_t>(hipStreamPerThread));
}
