/* Runs one entry point of examples/llm from C, on tensors in files.
 *
 *   call_llm ENTRY SHIFT SIZE SIZE SIZE FILE...
 *
 * Each file is copied to the GPU, SHIFT elements past an aligned address and with no room after it,
 * and written back after the call. */
#include <cuda.h>
#include <llm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TENSORS = 4, FIRST_FILE = 6 };

typedef struct {
  FILE* file;
  size_t bytes;
  void* host;
  CUdeviceptr allocation;
  void* device;
} Tensor;

static void require(int condition, const char* what) {
  if (condition) return;
  (void)fprintf(stderr, "%s failed. %s\n", what, llm_last_error());
  exit(1);
}

static Tensor upload(const char* path, size_t shift) {
  Tensor tensor = {fopen(path, "r+b"), 0, NULL, 0, NULL};
  require(tensor.file != NULL && fseek(tensor.file, 0, SEEK_END) == 0, path);
  tensor.bytes = (size_t)ftell(tensor.file);
  tensor.host = malloc(tensor.bytes);
  require(
      fseek(tensor.file, 0, SEEK_SET) == 0 && fread(tensor.host, tensor.bytes, 1, tensor.file) == 1,
      path);
  const size_t offset = shift * (strstr(path, "fp32") != NULL ? 4 : 2);
  require(cuMemAlloc(&tensor.allocation, offset + tensor.bytes) == 0, "cuMemAlloc");
  require(cuMemcpy(tensor.allocation + offset, (CUdeviceptr)tensor.host, tensor.bytes) == 0,
          "cuMemcpy");
  tensor.device = (void*)(tensor.allocation + offset);
  return tensor;
}

static void download(const Tensor* tensor) {
  require(cuMemcpy((CUdeviceptr)tensor->host, (CUdeviceptr)tensor->device, tensor->bytes) == 0,
          "cuMemcpy");
  require(fseek(tensor->file, 0, SEEK_SET) == 0 &&
              fwrite(tensor->host, tensor->bytes, 1, tensor->file) == 1 &&
              fclose(tensor->file) == 0,
          "writing");
  require(cuMemFree(tensor->allocation) == 0, "cuMemFree");
  free(tensor->host);
}

static int call(const char* entry, const Tensor* t, const int sizes[3]) {
  if (strcmp(entry, "rms_norm") == 0) {
    return llm_rms_norm(NULL, t[0].device, t[1].device, t[2].device, t[3].device, sizes[1], 1e-6F,
                        sizes[0]);
  }
  if (strcmp(entry, "swiglu") == 0)
    return llm_swiglu(NULL, t[0].device, t[1].device, t[2].device, sizes[0], sizes[1]);
  return (strcmp(entry, "matmul_fp16") == 0 ? llm_matmul_fp16 : llm_matmul_bf16)(
      NULL, t[0].device, t[1].device, t[2].device, sizes[0], sizes[1], sizes[2]);
}

int main(int argc, char** argv) {
  require(argc > FIRST_FILE && argc <= FIRST_FILE + MOST_TENSORS, "the command line");
  CUcontext context = NULL;
  require(
      cuInit(0) == 0 && cuDevicePrimaryCtxRetain(&context, 0) == 0 && cuCtxSetCurrent(context) == 0,
      "cuInit");
  int sizes[3];
  for (int i = 0; i < 3; ++i) sizes[i] = (int)strtol(argv[3 + i], NULL, 10);
  Tensor tensors[MOST_TENSORS] = {{0}};
  for (int i = FIRST_FILE; i < argc; ++i)
    tensors[i - FIRST_FILE] = upload(argv[i], strtoul(argv[2], NULL, 10));

  require(call(argv[1], tensors, sizes) == 0, argv[1]);

  for (int i = FIRST_FILE; i < argc; ++i) download(&tensors[i - FIRST_FILE]);
  printf("%d hints missed\n", (int)llm_rt_hint_miss_count(NULL));
  return 0;
}
