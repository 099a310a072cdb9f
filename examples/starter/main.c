/* Calls the kernel from C, and checks its result.
 *
 *   precast build && cc main.c -Ibuild/include build/lib/libops.a -ldl -o build/main && build/main
 *
 * Your own program will get its device memory from CUDA as it always has. This one looks up three
 * driver functions by hand, so that it builds on a machine without CUDA. */
#include <dlfcn.h>
#include <stdio.h>

#include "ops.h"

enum { COUNT = 5000 };

static int (*allocate)(float** device, size_t bytes);
static int (*copy)(void* to, const void* from, size_t bytes);
static int (*release)(float* device);

static int find_driver_functions(void) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  *(void**)&allocate = dlsym(driver, "cuMemAlloc_v2");
  *(void**)&copy = dlsym(driver, "cuMemcpy");
  *(void**)&release = dlsym(driver, "cuMemFree_v2");
  return allocate != NULL && copy != NULL && release != NULL;
}

static int fail(const char* why) {
  (void)fprintf(stderr, "%s\n", why);
  return 1;
}

int main(void) {
  /* Optional. With a null stream, it also gives this thread the context of device 0. */
  const int status = ops_load(NULL);
  if (status == OPS_RT_NO_DRIVER) {
    printf("The library is built and linked, but the launch needs a GPU.\n");
    printf("Status %d: %s\n", status, ops_last_error());
    return 0;
  }
  if (status != 0) return fail(ops_last_error());

  static float values[COUNT];
  for (int i = 0; i < COUNT; ++i) values[i] = (float)i;
  float* x = NULL;
  float* y = NULL;
  if (!find_driver_functions() || allocate(&x, sizeof values) != 0 ||
      allocate(&y, sizeof values) != 0 || copy(x, values, sizeof values) != 0) {
    return fail("could not put the input on the GPU");
  }

  if (ops_scale(NULL, x, y, 2.5F, COUNT) != 0) return fail(ops_last_error());

  if (copy(values, y, sizeof values) != 0) return fail("could not read the result");
  release(x);
  release(y);
  for (int i = 0; i < COUNT; ++i) {
    if (values[i] != 2.5F * (float)i) return fail("the result is wrong");
  }
  printf("ops_scale ran on the GPU: 2.5 * %d = %.1f, and all %d values are right.\n", COUNT - 1,
         values[COUNT - 1], COUNT);
  return 0;
}
