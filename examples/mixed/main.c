/* Calls a TileLang, a CUDA C++ and a Triton kernel in turn: relu(a @ b.T + bias).
 *
 *   precast build && cc main.c -Ibuild/include -I$CUDA_HOME/include build/lib/libmixed.a -lcuda */
#include <cuda.h>
#include <stdio.h>
#include <string.h>

#include "mixed.h"

enum { ROWS = 77, SIZE = 4096 };

/* Exact for the small whole numbers here. */
static uint16_t to_bf16(int number) {
  const float value = (float)number;
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return (uint16_t)(bits >> 16U);
}

static uint16_t* managed_rows(size_t rows) {
  uint16_t* memory = NULL;
  cuMemAllocManaged((CUdeviceptr*)&memory, rows * SIZE * sizeof *memory, CU_MEM_ATTACH_GLOBAL);
  return memory;
}

static int a_at(int row, int column) { return (row + column) % 7 - 3; }

int main(void) {
  CUcontext context = NULL;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
    return printf("There is no GPU.\n");
  uint16_t* a = managed_rows(ROWS);
  uint16_t* b = managed_rows(SIZE);
  uint16_t* bias = managed_rows(1);
  uint16_t* c = managed_rows(ROWS);
  if (!a || !b || !bias || !c) return printf("There is not enough memory.\n");
  /* b turns each row of a around. */
  for (int i = 0; i < SIZE * SIZE; ++i) b[i] = to_bf16(i / SIZE + i % SIZE == SIZE - 1);
  for (int i = 0; i < ROWS * SIZE; ++i) a[i] = to_bf16(a_at(i / SIZE, i % SIZE));
  for (int i = 0; i < SIZE; ++i) bias[i] = to_bf16(i % 2);

  if (mixed_gemm(NULL, a, b, c, ROWS) || mixed_add_bias_bf16(NULL, c, bias, ROWS, SIZE) ||
      mixed_relu(NULL, c, c, ROWS * SIZE) || cuCtxSynchronize()) {
    return printf("It failed. %s\n", mixed_last_error());
  }
  int wrong = 0;
  for (int i = 0; i < ROWS * SIZE; ++i) {
    const int sum = a_at(i / SIZE, SIZE - 1 - i % SIZE) + i % 2;
    wrong += c[i] != to_bf16(sum > 0 ? sum : 0);
  }
  printf("%d wrong values\n", wrong);
  return wrong != 0;
}
