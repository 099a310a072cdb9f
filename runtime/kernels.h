// Checks a kernel's grid, and launches it.
#pragma once

#include "loading.h"

// `sizes` are in clusters, and must not be negative. `texts` has their names for an error message.
RT_HOT int rt_make_grid(RtCall* call, uint32_t index, const int64_t sizes[3],
                        const char* const texts[3], RtGrid* grid) {
  const RtKernel* kernel = &rt_library()->kernels[index];
  grid->is_empty = sizes[0] == 0 || sizes[1] == 0 || sizes[2] == 0;
  if (grid->is_empty) return RT_OK;
  RT_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t limit = rt_driver_grid_limit(kernel, axis);
    const int64_t blocks = rt_min(sizes[axis], limit + 1) * kernel->cluster[axis];
    if (RT_UNLIKELY(blocks > limit)) {
      return rt_fail_range(call, sizes[axis], 0, limit / kernel->cluster[axis], texts[axis]);
    }
    grid->blocks[axis] = (uint32_t)blocks;
  }
  // A query ends after the checks, and only loading tells whether the driver accepts the image.
  return RT_UNLIKELY(call->is_query) ? rt_load_kernel(call, index) : RT_OK;
}

RT_HOT int rt_launch(RtCall* call, uint32_t index, const RtGrid* grid, void** parameters) {
  const RtLoadedKernel* loaded = rt_loaded_kernel(call, index);
  void* function =
      loaded->context_id == call->context_id ? loaded->function_in_context : loaded->function;
  return rt_driver_launch(call, &rt_library()->kernels[index], function, grid, parameters);
}
