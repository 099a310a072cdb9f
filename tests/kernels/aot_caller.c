/* A caller written for triton.tools.compile and triton.tools.link. It knows nothing of Precast. */
#include <cuda.h>
#include <stdio.h>

#include "kernel.h"

enum { COUNT = 1000 };

int main(void) {
  static float values[COUNT];
  CUcontext context = NULL;
  CUdeviceptr x = 0;
  CUdeviceptr y = 0;
  for (int i = 0; i < COUNT; ++i) values[i] = (float)i;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
      cuMemAlloc(&x, sizeof values) || cuMemAlloc(&y, sizeof values + 4) ||
      cuMemcpy(x, (CUdeviceptr)values, sizeof values)) {
    return 1;
  }

  load_scale();
  printf("%d algorithms\n", scale_get_num_algos());
  for (int algorithm = -1; algorithm < scale_get_num_algos(); ++algorithm) {
    const CUdeviceptr out = algorithm < 0 ? y : y + 4;
    const CUresult status = algorithm < 0 ? scale_default(NULL, x, out, 2.5, COUNT)
                                          : scale(NULL, x, out, 2.5, COUNT, algorithm);
    if (status || cuMemcpy((CUdeviceptr)values, out, sizeof values)) return 1;
    printf("%g %g\n", values[1], values[COUNT - 1]);
  }
  unload_scale();
  return 0;
}
