#include <step.cuh>

namespace ops {
namespace {

// Reverses each block's vectors, through more shared memory than a kernel gets unasked.
template <int COUNT, bool NEGATES = false>
__global__ void reverse(float4* x, const float* shift, double scale, long long count) {
  extern __shared__ float4 staged[];
  x += static_cast<long long>(blockIdx.x) * COUNT;
  for (int i = threadIdx.x; i < COUNT; i += blockDim.x) staged[i] = x[i];
  __syncthreads();
  for (int i = threadIdx.x; i < COUNT; i += blockDim.x) {
    float4 value = staged[COUNT - 1 - i];
    value.x = (NEGATES ? -scale : scale) * value.x + (shift != nullptr ? *shift : step) + count;
    x[i] = value;
  }
}

}  // namespace
}  // namespace ops

extern "C" __global__ void __cluster_dims__(2, 1, 1) ranks(int* x) {
  x[blockIdx.x] = __clusterRelativeBlockRank();
}
