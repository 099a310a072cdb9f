/* The native sides of gpu.py's comparison: each launches the same kernel `count` times. */
#include <bench.h>
#include <cuda.h>

/* From triton.tools.compile and triton.tools.link. */
CUresult aot_scale_default(CUstream stream, CUdeviceptr x, CUdeviceptr y, double alpha, int32_t n);

enum { ELEMENTS = 1024 };

static CUfunction function;

int load_bare(const char* cubin_path) {
  CUmodule module = NULL;
  return cuModuleLoad(&module, cubin_path) || cuModuleGetFunction(&function, module, "scale");
}

int launch_bare(CUstream stream, float* x, float* y, int count) {
  int status = 0;
  for (int i = 0; i < count; ++i) {
    float alpha = 2.5F;
    int32_t n = ELEMENTS;
    void* scratch = NULL;
    void* parameters[] = {(void*)&x, (void*)&y, &alpha, &n, (void*)&scratch, (void*)&scratch};
    status |= (int)cuLaunchKernel(function, 1, 1, 1, 128, 1, 1, 0, stream, parameters, NULL);
  }
  return status;
}

int launch_precast(CUstream stream, const float* x, float* y, int count) {
  int status = 0;
  for (int i = 0; i < count; ++i) status |= bench_scale(stream, x, y, 2.5F, ELEMENTS);
  return status;
}

int launch_triton_aot(CUstream stream, CUdeviceptr x, CUdeviceptr y, int count) {
  int status = 0;
  for (int i = 0; i < count; ++i) status |= (int)aot_scale_default(stream, x, y, 2.5, ELEMENTS);
  return status;
}

int run_bound(int (*run)(void*, void*), void* handle, CUstream stream, int count) {
  int status = 0;
  for (int i = 0; i < count; ++i) status |= run(handle, stream);
  return status;
}
