/* Calls examples/mixed on tensors in files, and writes them back.
 *
 *   call_mixed attention HEADS LENGTH Q K V OUT
 *   call_mixed center ROWS 0 X MEANS Y */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mixed.h"

enum { FIRST_PATH = 4, MOST_TENSORS = 4, MOST_BYTES = 1 << 24 };

int main(int count, char** words) {
  static char host[MOST_BYTES];
  const int tensors = count - FIRST_PATH;
  CUdeviceptr at[MOST_TENSORS] = {0};
  size_t bytes[MOST_TENSORS] = {0};
  CUcontext context = NULL;
  if (tensors < 3 || tensors > MOST_TENSORS) return 2;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;
  for (int i = 0; i < tensors; ++i) {
    FILE* file = fopen(words[FIRST_PATH + i], "rb");
    if (file == NULL) return 2;
    bytes[i] = fread(host, 1, sizeof host, file);
    if (fclose(file) || cuMemAlloc(&at[i], bytes[i]) ||
        cuMemcpy(at[i], (CUdeviceptr)host, bytes[i]))
      return 1;
  }

  const int64_t first = strtol(words[2], NULL, 10);
  const int64_t second = strtol(words[3], NULL, 10);
  const int status = strcmp(words[1], "attention") == 0
                         ? mixed_attention(NULL, (void*)at[0], (void*)at[1], (void*)at[2],
                                           (void*)at[3], first, second)
                         : mixed_center(NULL, (float*)at[0], (float*)at[1], (float*)at[2], first);
  if (status != 0) return printf("%s\n", mixed_last_error());

  for (int i = 0; i < tensors; ++i) {
    FILE* file = fopen(words[FIRST_PATH + i], "wb");
    if (file == NULL || cuMemcpy((CUdeviceptr)host, at[i], bytes[i]) ||
        fwrite(host, 1, bytes[i], file) != bytes[i] || fclose(file))
      return 1;
  }
  return 0;
}
