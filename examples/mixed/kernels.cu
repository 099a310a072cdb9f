#include <cuda_bf16.h>

// Adds a row to each row of x.
template <typename T, int THREADS>
__global__ void __launch_bounds__(THREADS)
    add_bias(T* x, const T* __restrict__ bias, int rows, int columns) {
  const long index = static_cast<long>(blockIdx.x) * THREADS + threadIdx.x;
  if (index < static_cast<long>(rows) * columns) x[index] = x[index] + bias[index % columns];
}

// Slow, but it takes any address.
template <int N, int K>
__global__ void plain_gemm(const __nv_bfloat16* a, const __nv_bfloat16* b, __nv_bfloat16* c) {
  const long row = blockIdx.x;
  const long column = blockIdx.y * blockDim.x + threadIdx.x;
  if (column >= N) return;
  float total = 0;
  for (int k = 0; k < K; ++k)
    total += static_cast<float>(a[row * K + k]) * static_cast<float>(b[column * K + k]);
  c[row * N + column] = total;
}
