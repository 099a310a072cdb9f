/* The native sides of tiles.py's comparison: each launches the example's GEMM `count` times. */
#include <cuda.h>
#include <stdint.h>

enum { ROWS = 128, SIZE = 4096 };

typedef int (*Gemm)(void* stream, const void* a, const void* b, void* c, int64_t rows);

static CUfunction function;
static CUtensorMap maps[3];
static unsigned block_threads;
static unsigned shared_bytes;

static CUresult encode(CUtensorMap* map, void* base, uint64_t rows, uint32_t box_rows) {
  const cuuint64_t shape[] = {SIZE, rows};
  const cuuint64_t stride = UINT64_C(2) * SIZE;
  const cuuint32_t box[] = {64, box_rows};
  const cuuint32_t steps[] = {1, 1};
  return cuTensorMapEncodeTiled(map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, base, shape, &stride, box,
                                steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                                CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

/* The bare side encodes its descriptors once, here. */
int load_bare(const char* cubin_path, unsigned threads, unsigned shared, void* a, void* b,
              void* c) {
  CUmodule module = NULL;
  block_threads = threads;
  shared_bytes = shared;
  return cuModuleLoad(&module, cubin_path) ||
         cuModuleGetFunction(&function, module, "main_kernel") ||
         cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                            (int)shared) ||
         encode(&maps[0], a, ROWS, 128) || encode(&maps[1], b, SIZE, 256) ||
         encode(&maps[2], c, ROWS, 128);
}

int launch_bare(CUstream stream, int count) {
  int status = 0;
  for (int i = 0; i < count; ++i) {
    int32_t rows = ROWS;
    void* parameters[] = {&maps[0], &maps[1], &maps[2], &rows};
    status |= (int)cuLaunchKernel(function, SIZE / 256, 1, 1, block_threads, 1, 1, shared_bytes,
                                  stream, parameters, NULL);
  }
  return status;
}

int launch_precast(Gemm gemm, CUstream stream, const void* a, const void* b, void* c, int count) {
  int status = 0;
  for (int i = 0; i < count; ++i) status |= gemm(stream, a, b, c, ROWS);
  return status;
}
