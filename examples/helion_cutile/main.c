/* Calls a matmul and a softmax from Helion, and the same two from cuTile.
 *
 *   precast build && cc main.c -Ibuild/include -I$CUDA_HOME/include build/lib/liblinalg.a -lcuda */
#include <cuda.h>
#include <stdio.h>
#include <string.h>

#include "linalg.h"

enum { ROWS = 77, INNER = 160, COLS = 272, PEAKS = 16 };

/* Exact for the small whole numbers and the powers of two here. */
static uint16_t to_fp16(float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  const uint32_t magnitude = ((bits & 0x7fffffffU) >> 13U) - ((127U - 15U) << 10U);
  return bits == 0 ? 0 : (uint16_t)((bits >> 31U << 15U) | magnitude);
}

static uint16_t* managed(size_t count) {
  uint16_t* memory = NULL;
  cuMemAllocManaged((CUdeviceptr*)&memory, count * sizeof *memory, CU_MEM_ATTACH_GLOBAL);
  return memory;
}

static int a_at(int row, int inner) { return (row + inner) % 7 - 3; }
static int b_at(int inner, int col) { return (inner + 2 * col) % 5 - 2; }

static float product_at(int row, int col) {
  int sum = 0;
  for (int inner = 0; inner < INNER; ++inner) sum += a_at(row, inner) * b_at(inner, col);
  return (float)sum;
}

/* Each row of x has PEAKS equal values, and the others are far below them. */
static int is_peak(int row, int col) { return (row + col) % (COLS / PEAKS) == 0; }
static float softmax_at(int row, int col) { return is_peak(row, col) ? 1.0F / PEAKS : 0.0F; }

/* Returns whether the call has failed or is wrong. Then it clears the result for the next call. */
static int check(const char* name, int status, uint16_t* result, float (*expected)(int, int)) {
  if (status != 0 || cuCtxSynchronize() != CUDA_SUCCESS) {
    printf("%s failed. %s\n", name, linalg_last_error());
    return 1;
  }
  int wrong = 0;
  for (int i = 0; i < ROWS * COLS; ++i) wrong += result[i] != to_fp16(expected(i / COLS, i % COLS));
  printf("%s: %d wrong values\n", name, wrong);
  memset(result, 0xff, sizeof *result * ROWS * COLS);
  return wrong != 0;
}

int main(void) {
  CUcontext context = NULL;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
    return printf("There is no GPU.\n");
  uint16_t* a = managed((size_t)ROWS * INNER);
  uint16_t* b = managed((size_t)INNER * COLS);
  uint16_t* x = managed((size_t)ROWS * COLS);
  uint16_t* out = managed((size_t)ROWS * COLS);
  if (!a || !b || !x || !out) return printf("There is not enough memory.\n");
  for (int i = 0; i < ROWS * INNER; ++i) a[i] = to_fp16((float)a_at(i / INNER, i % INNER));
  for (int i = 0; i < INNER * COLS; ++i) b[i] = to_fp16((float)b_at(i / COLS, i % COLS));
  for (int i = 0; i < ROWS * COLS; ++i) x[i] = to_fp16(is_peak(i / COLS, i % COLS) ? 3.0F : -40.0F);

  /* The last two arguments of a function are its workspace. These functions need none. */
  int status = linalg_helion_matmul(NULL, a, b, out, ROWS, INNER, COLS, NULL, 0);
  int failures = check("Helion's matmul", status, out, product_at);
  status = linalg_helion_softmax(NULL, x, out, ROWS, COLS, NULL, 0);
  failures += check("Helion's softmax", status, out, softmax_at);
  status = linalg_cutile_matmul(NULL, a, b, out, ROWS, COLS, INNER);
  failures += check("cuTile's matmul", status, out, product_at);
  status = linalg_cutile_softmax(NULL, x, out, ROWS, COLS, NULL, 0);
  failures += check("cuTile's softmax", status, out, softmax_at);
  return failures;
}
