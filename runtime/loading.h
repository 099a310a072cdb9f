// Loads a kernel on a device at its first use there, or all kernels ahead of time.
//
// A driver may reject an image, usually because it is older than the compiler. That is RT_NO_CODE,
// so the call tries the device's next target, and then the fallback.
#pragma once

#include "devices.h"

typedef struct {
  const char* function;
  int code;  // the driver's error, or 0. It is stored after `function`
} RtRejection;

// For each device, NULL until it first rejects an image, and then an entry for each kernel. With
// these, a program that runs its fallbacks does not lock and try to load again at each call.
static RtRejection* rt_rejections[RT_MAX_DEVICES];

RT_COLD int rt_check_not_rejected(RtCall* call, uint32_t index) {
  const RtRejection* rejections = RT_LOAD(&rt_rejections[call->device]);
  const int code = rejections != NULL ? RT_LOAD(&rejections[index].code) : 0;
  if (code == 0) return RT_OK;
  rt_fail_in_driver(call, rejections[index].function, code);
  return RT_NO_CODE;
}

// The caller holds the lock. If there is no memory, the next call asks the driver again.
RT_COLD int rt_remember_rejection(const RtCall* call, uint32_t index, int code) {
  RtRejection* rejections = rt_rejections[call->device];
  if (rejections == NULL) {
    rejections = (RtRejection*)calloc(rt_library()->kernel_count, sizeof(RtRejection));
    RT_STORE(&rt_rejections[call->device], rejections);
  }
  if (rejections != NULL) {
    rejections[index].function = call->problem.subject;
    RT_STORE(&rejections[index].code, code);
  }
  return RT_NO_CODE;
}

RT_INLINE RtLoadedKernel* rt_loaded_kernel(const RtCall* call, uint32_t index) {
  return &rt_library()->loaded[(size_t)call->device * rt_library()->kernel_count + index];
}

// The caller holds the lock. After any failure but a rejection, the next call tries again.
RT_COLD int rt_load_image(RtCall* call, uint32_t index) {
  RtLoadedKernel* loaded = rt_loaded_kernel(call, index);
  if (loaded->function != NULL) return RT_OK;
  RT_TRY(rt_check_not_rejected(call, index));
  void* function = NULL;
  int status = rt_driver_load(call, index, &function);
  if (status == RT_OK) {
    status = rt_driver_function_in_context(call, function, &loaded->function_in_context);
  }
  if (rt_driver_rejects_image(status)) return rt_remember_rejection(call, index, status);
  loaded->context_id = call->context_id;
  if (status == RT_OK) RT_STORE(&loaded->function, function);
  return status;
}

RT_COLD int rt_load_kernel_once(RtCall* call, uint32_t index) {
  RT_TRY(rt_check_not_rejected(call, index));
  // Guards rule this out for a device's first target, but not for those that it tries next.
  if (rt_library()->kernels[index].shared_bytes > call->shared_memory) {
    return rt_fail(call, RT_NO_CODE, rt_library()->kernels[index].function,
                   "needs more shared memory than the device has");
  }
  RT_TRY(rt_driver_enter(call));
  rt_lock();
  const int status = rt_load_image(call, index);
  rt_unlock();
  return status;
}

RT_HOT int rt_load_kernel(RtCall* call, uint32_t index) {
  const bool is_loaded = RT_LOAD(&rt_loaded_kernel(call, index)->function) != NULL;
  return RT_UNLIKELY(!is_loaded) ? rt_load_kernel_once(call, index) : RT_OK;
}

// Of `targets`, those that are less specific than `target`.
RT_INLINE uint32_t rt_targets_after(uint32_t targets, uint32_t target) {
  return targets & ~((2U << target) - 1);
}

// After RT_NO_CODE, moves the call to the next target that runs on its device, if there is one.
RT_COLD bool rt_take_next_target(RtCall* call) {
  const uint32_t usable = rt_devices[call->device].targets & call->entry->targets;
  const uint32_t later = rt_targets_after(usable, call->target);
  if (later == 0) return false;
  call->target = (uint32_t)RT_TRAILING_ZEROS(later);
  call->has_missed_hint = false;
  call->failed_condition = NULL;
  call->lent.needed_bytes = 0;
  return true;
}

// Looks at each entry point that has code for all the `required` targets, and sets the bit of its
// first `usable` target.
RT_COLD uint32_t rt_first_targets(uint32_t usable, uint32_t required) {
  uint32_t chosen = 0;
  for (uint32_t i = 0; i < rt_library()->entry_count; ++i) {
    const uint32_t built = rt_library()->entries[i].targets;
    if ((built & required) == required) chosen |= usable & built & (0 - (usable & built));
  }
  return chosen;
}

// A rejected image does not stop the others from being loaded.
RT_COLD int rt_load_target(RtCall* call, uint32_t target) {
  int result = RT_OK;
  for (uint32_t i = 0; i < rt_library()->kernel_count; ++i) {
    const RtKernel* kernel = &rt_library()->kernels[i];
    if (kernel->target != target || kernel->shared_bytes > call->shared_memory) continue;
    const int status = rt_load_kernel(call, i);
    if (status == RT_NO_CODE) {
      result = status;
      continue;
    }
    RT_TRY(status);
    void* in_context = NULL;
    RT_TRY(rt_driver_function_in_context(call, rt_loaded_kernel(call, i)->function, &in_context));
  }
  return result;
}

// Loads every kernel that a call on this stream could use.
RT_COLD int rt_load_all(RtCall* call) {
  const RtLibrary* library = rt_library();
  uint32_t built = 0;
  for (uint32_t i = 0; i < library->entry_count; ++i) built |= library->entries[i].targets;
  RT_TRY(rt_find_target(call, built));
  RT_TRY(rt_driver_enter(call));

  const uint32_t usable = rt_devices[call->device].targets;
  uint32_t chosen = rt_first_targets(usable, 0);
  int result = RT_OK;
  for (uint32_t target = 0; target < library->target_count; ++target) {
    const int status = (chosen >> target & 1U) != 0 ? rt_load_target(call, target) : RT_OK;
    if (status != RT_NO_CODE) {
      RT_TRY(status);
      continue;
    }
    const uint32_t next = rt_first_targets(rt_targets_after(usable, target), 1U << target);
    if (next == 0) result = status;
    chosen |= next;
  }
  return result;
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
  for (int device = 0; device < RT_MAX_DEVICES; ++device) {
    free(rt_rejections[device]);
    RT_STORE(&rt_rejections[device], NULL);
    rt_driver_destroy_pool(device);
  }
  rt_unlock();
}
