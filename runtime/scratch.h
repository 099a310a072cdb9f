// Host memory for the values of a table-driven call, which may be too many for the stack.
//
// A block is kept for the next call, so a call that has run before neither allocates nor locks.
#pragma once

#include "tables.h"

enum { RT_KEPT_SCRATCH_BLOCKS = 64, RT_SCRATCH_ALIGNMENT = 128 };

typedef struct {
  RT_ALIGNED(64) int is_held;
  void* memory;
  size_t bytes;
} RtScratchBlock;

typedef struct {
  RtScratchBlock* block;  // NULL if other threads held them all
  void* memory;
} RtScratch;

static RtScratchBlock rt_scratch_blocks[RT_KEPT_SCRATCH_BLOCKS];

RT_COLD void rt_resize_scratch_block(RtScratchBlock* block, size_t bytes) {
  free(block->memory);
  block->memory = bytes > 0 ? malloc(bytes) : NULL;
  block->bytes = block->memory != NULL ? bytes : 0;
}

// Returns aligned memory, or NULL if the host has none. Either way, give the scratch back.
RT_INLINE void* rt_take_scratch(size_t bytes, RtScratch* scratch) {
  const size_t padded_bytes = bytes + RT_SCRATCH_ALIGNMENT;
  scratch->block = NULL;
  for (size_t i = 0; i < RT_KEPT_SCRATCH_BLOCKS && scratch->block == NULL; ++i) {
    if (RT_EXCHANGE(&rt_scratch_blocks[i].is_held, 1) == 0) scratch->block = &rt_scratch_blocks[i];
  }
  if (RT_UNLIKELY(scratch->block != NULL && scratch->block->bytes < padded_bytes)) {
    rt_resize_scratch_block(scratch->block, padded_bytes);
  }
  scratch->memory = scratch->block != NULL ? scratch->block->memory : malloc(padded_bytes);
  if (RT_UNLIKELY(scratch->memory == NULL)) return NULL;
  return (char*)scratch->memory + (0 - (uintptr_t)scratch->memory) % RT_SCRATCH_ALIGNMENT;
}

RT_INLINE void rt_give_scratch_back(const RtScratch* scratch) {
  if (scratch->block != NULL) {
    RT_STORE(&scratch->block->is_held, 0);
  } else {
    free(scratch->memory);
  }
}

RT_COLD void rt_free_scratch_blocks(void) {
  for (size_t i = 0; i < RT_KEPT_SCRATCH_BLOCKS; ++i) {
    if (RT_EXCHANGE(&rt_scratch_blocks[i].is_held, 1) != 0) continue;
    rt_resize_scratch_block(&rt_scratch_blocks[i], 0);
    RT_STORE(&rt_scratch_blocks[i].is_held, 0);
  }
}
