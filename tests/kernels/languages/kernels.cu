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

struct View {
  const float* data;
  int sizes[2];
};
struct Scaling {
  bool negates;
  float factor;
};
struct alignas(16) Sum : Scaling {
  View views[2];
  float* out;
  short rows;
};

// Adds the top left corners of two matrices.
__global__ void add_views(char repeats, const __grid_constant__ Sum sum, int2 last) {
  const int row = blockIdx.x;
  const int column = threadIdx.x;
  if (row >= sum.rows || column > last.y) return;
  float total = 0;
  for (const View& view : sum.views) total += view.data[row * view.sizes[1] + column];
  sum.out[row * (last.y + 1) + column] = (sum.negates ? -sum.factor : sum.factor) * total * repeats;
}
