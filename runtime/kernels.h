// Loads a kernel on a device at its first use there, and launches it.
#pragma once

#include "devices.h"

RT_INLINE RtLoadedKernel* rt_loaded_kernel(const RtCall* call, uint32_t index) {
  return &rt_library()->loaded[(size_t)call->device * rt_library()->kernel_count + index];
}

// A failure is not remembered: the next call tries again.
RT_COLD int rt_load_kernel_once(RtCall* call, uint32_t index) {
  RT_TRY(rt_driver_enter(call));
  RtLoadedKernel* loaded = rt_loaded_kernel(call, index);
  int status = RT_OK;
  rt_lock();
  if (loaded->function == NULL) {
    void* function = NULL;
    status = rt_driver_load(call, index, &function);
    if (status == RT_OK) {
      status = rt_driver_function_in_context(call, function, &loaded->function_in_context);
    }
    loaded->context_id = call->context_id;
    if (status == RT_OK) RT_STORE(&loaded->function, function);
  }
  rt_unlock();
  return status;
}

RT_HOT int rt_load_kernel(RtCall* call, uint32_t index) {
  const bool is_loaded = RT_LOAD(&rt_loaded_kernel(call, index)->function) != NULL;
  return RT_UNLIKELY(!is_loaded) ? rt_load_kernel_once(call, index) : RT_OK;
}

// Loads every kernel that a call on this stream could use.
RT_COLD int rt_load_all(RtCall* call) {
  const RtLibrary* library = rt_library();
  uint32_t built = 0;
  for (uint32_t i = 0; i < library->entry_count; ++i) built |= library->entries[i].targets;
  RT_TRY(rt_find_target(call, built));
  RT_TRY(rt_driver_enter(call));

  uint32_t chosen = 0;
  for (uint32_t i = 0; i < library->entry_count; ++i) {
    const uint32_t usable = rt_devices[call->device].targets & library->entries[i].targets;
    chosen |= usable & (0 - usable);
  }
  for (uint32_t i = 0; i < library->kernel_count; ++i) {
    const RtKernel* kernel = &library->kernels[i];
    if ((chosen >> kernel->target & 1U) == 0 || kernel->shared_bytes > call->shared_memory)
      continue;
    RT_TRY(rt_load_kernel(call, i));
    void* in_context = NULL;
    RT_TRY(rt_driver_function_in_context(call, rt_loaded_kernel(call, i)->function, &in_context));
  }
  return RT_OK;
}

RT_COLD void rt_unload_all(void) {
  const RtLibrary* library = rt_library();
  rt_lock();
  for (size_t i = 0; i < (size_t)RT_MAX_DEVICES * library->kernel_count; ++i) {
    RtLoadedKernel* loaded = &library->loaded[i];
    if (loaded->function != NULL) RT_STORE(&loaded->function, NULL);
    if (loaded->module != NULL) {
      rt_driver_unload(loaded->module);
      loaded->module = NULL;
    }
  }
  rt_unlock();
}

// `sizes` counts clusters, and none is negative. `texts` names each for a message.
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
  return RT_OK;
}

RT_HOT int rt_launch(RtCall* call, uint32_t index, const RtGrid* grid, void** parameters) {
  const RtLoadedKernel* loaded = rt_loaded_kernel(call, index);
  void* function =
      loaded->context_id == call->context_id ? loaded->function_in_context : loaded->function;
  return rt_driver_launch(call, &rt_library()->kernels[index], function, grid, parameters);
}
