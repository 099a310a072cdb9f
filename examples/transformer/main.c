// Usage: main TOKENS < tensors > result. It reads x and then each weight, as raw bf16.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#include "transformer.h"

static void require(int is_true, const char* what) {
  if (is_true) return;
  fprintf(stderr, "%s\n", what);
  exit(1);
}

static void* allocate(size_t count) {
  CUdeviceptr address = 0;
  require(cuMemAllocManaged(&address, 2 * count, CU_MEM_ATTACH_GLOBAL) == 0, "out of memory");
  return (void*)address;
}

int main(int argc, char** argv) {
  const size_t tokens = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
  const size_t width = 256;
  const size_t counts[] = {tokens * width,    width,     3 * width * width, width * width, width,
                           4 * width * width, 4 * width, 4 * width * width, width};
  void* in[9];
  CUcontext context = NULL;
  require(tokens > 0, "usage: main TOKENS < tensors > result");
  require(cuInit(0) == 0 && cuDevicePrimaryCtxRetain(&context, 0) == 0, "there is no GPU");
  cuCtxSetCurrent(context);
  for (int i = 0; i < 9; ++i) {
    in[i] = allocate(counts[i]);
    require(fread(in[i], 2, counts[i], stdin) == counts[i], "the input is too short");
  }
  void* y = allocate(tokens * width);
  if (transformer_block(NULL, in[0], in[1], in[2], in[3], in[4], in[5], in[6], in[7], in[8], y,
                        (int64_t)tokens, NULL, 0) != 0) {
    require(0, transformer_last_error());
  }
  require(cuCtxSynchronize() == 0, "a kernel failed");
  require(fwrite(y, 2, tokens * width, stdout) == tokens * width, "cannot write the result");
  return 0;
}
