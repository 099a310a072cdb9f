/* From process start to one checked result: through Precast, or with the driver alone if a cubin is
 * named. It leaves with _Exit, since the time to tear a context down is no part of that. */
#include <bench.h>
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

enum { ELEMENTS = 1024 };

static int launch_bare(const char* cubin_path, CUdeviceptr x) {
  CUmodule module = NULL;
  CUfunction function = NULL;
  float alpha = 2.5F;
  int32_t n = ELEMENTS;
  CUdeviceptr scratch = 0;
  void* parameters[] = {&x, &x, &alpha, &n, &scratch, &scratch};
  return cuModuleLoad(&module, cubin_path) || cuModuleGetFunction(&function, module, "scale") ||
         cuLaunchKernel(function, 1, 1, 1, 128, 1, 1, 0, NULL, parameters, NULL);
}

int main(int argc, char** argv) {
  static float values[ELEMENTS] = {1};
  CUcontext context = NULL;
  CUdeviceptr x = 0;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
      cuMemAlloc(&x, sizeof values) || cuMemcpyHtoD(x, values, sizeof values)) {
    return 1;
  }
  const int status =
      argc > 1 ? launch_bare(argv[1], x) : bench_scale(NULL, (float*)x, (float*)x, 2.5F, ELEMENTS);
  if (status != 0 || cuMemcpyDtoH(values, x, sizeof values)) return 1;
  printf("%g\n", values[0]);
  _Exit(fflush(stdout));
}
