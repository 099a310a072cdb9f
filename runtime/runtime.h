// The stages of a call. Generated code includes only this file, and goes through these in order:
//
//   rt_start, rt_begin, choose a variant, check its values, enqueue its steps, rt_finish
//
// Every check precedes the first enqueue, so a status of 1000 or more leaves the stream untouched.
#pragma once

#include "kernels.h"
#include "messages.h"
#include "switches.h"
#include "workspace.h"

// Sets only the members that a successful call reads. Clearing the whole struct costs time.
RT_INLINE void rt_start(RtCall* call, void* stream) {
  call->entry = NULL;
  call->stream = stream;
  call->is_query = false;
  call->may_branch = false;
  call->has_switched_context = false;
  call->has_missed_hint = false;
  call->workspace = 0;
  call->fault = RT_FAULT_NONE;
  call->failed_condition = NULL;
}

// A query returns the status that the call would return, and enqueues nothing.
RT_INLINE void rt_start_query(RtCall* call, void* stream) {
  rt_start(call, stream);
  call->is_query = true;
  call->lent = rt_lent(NULL, 0);
}

RT_COLD int rt_check_switch(RtCall* call) {
  rt_read_environment();
  if (rt_library()->is_built_off) {
    return rt_fail(call, RT_DISABLED, "the library", "was built without kernels");
  }
  if (call->entry == NULL || RT_LOAD(&call->state->switched) == RT_SWITCH_ON) return RT_OK;
  return rt_fail(call, RT_DISABLED, "by PRECAST_DISABLE", "or by the application");
}

RT_HOT void rt_name_call(RtCall* call, uint32_t entry, const void* arguments) {
  call->entry = &rt_library()->entries[entry];
  call->state = &rt_library()->states[entry];
  call->arguments = arguments;
}

// A workspace's size depends on no driver, device or switch.
RT_INLINE void rt_start_sizing(RtCall* call, uint32_t entry, const void* arguments, size_t* bytes) {
  rt_start_query(call, NULL);
  rt_name_call(call, entry, arguments);
  if (bytes != NULL) *bytes = 0;
}

RT_HOT int rt_begin(RtCall* call, uint32_t entry, const void* arguments) {
  rt_name_call(call, entry, arguments);
  if (RT_UNLIKELY(RT_LOAD(&call->state->switched) != RT_SWITCH_ON || rt_library()->is_built_off)) {
    RT_TRY(rt_check_switch(call));
  }
  return rt_find_target(call, call->entry->targets);
}

// `built` is a constant, so the compiler removes the code of a target that is left out.
RT_HOT bool rt_is_on_target(const RtCall* call, uint32_t target, uint32_t built) {
  return (built >> target & 1U) != 0 && call->target == target;
}

RT_COLD int rt_no_variant(RtCall* call) {
  const bool knows_why = call->failed_condition != NULL;
  return rt_fail(call, RT_NO_VARIANT, knows_why ? call->failed_condition : "every guard",
                 "is false");
}

RT_INLINE int rt_fill(RtCall* call, uint64_t address, int64_t count, uint32_t element_bytes,
                      uint32_t pattern) {
  if (count == 0) return RT_OK;
  RT_TRY(rt_driver_enter(call));
  return rt_driver_fill(call, address, (size_t)count, element_bytes, pattern);
}

RT_INLINE int rt_copy(RtCall* call, uint64_t to, uint64_t from, int64_t bytes) {
  if (bytes == 0) return RT_OK;
  RT_TRY(rt_driver_enter(call));
  return rt_driver_copy(call, to, from, (size_t)bytes);
}

// Frees the call's workspace and restores the thread's context. It reports the first failure.
RT_APART int rt_release(RtCall* call, int status) {
  if (call->workspace != 0) {
    RtCall spare;
    spare.stream = call->stream;
    const int freed = rt_driver_free(status == RT_OK ? call : &spare, call->workspace);
    if (status == RT_OK) status = freed;
  }
  rt_driver_leave(call);
  return status;
}

RT_COLD void rt_report_failure(const RtCall* call, int status, RtFallback* fallback) {
  const bool can_fall_back = status >= RT_NO_DRIVER && status != RT_INVALID_ARGUMENT;
  if (can_fall_back && fallback != NULL) *fallback = rt_get_fallback(call->state);
  const bool falls_back = fallback != NULL && fallback->function != NULL;
  if (falls_back) {
    RT_INCREMENT(&call->state->fallback_counts[status - RT_NO_DRIVER]);
  } else {
    rt_set_last_error(call, status);
  }
  if (!call->is_query && rt_log_level != RT_LOG_NOTHING) rt_log_call(call, status, falls_back);
}

// Ends a call of an entry point. Sets `fallback` if the caller should now run it.
RT_HOT int rt_finish(RtCall* call, int status, RtFallback* fallback) {
  if (RT_UNLIKELY(call->workspace != 0 || call->has_switched_context)) {
    status = rt_release(call, status);
  }
  if (RT_UNLIKELY(status != RT_OK)) {
    rt_report_failure(call, status, fallback);
  } else if (!call->is_query) {
    if (RT_UNLIKELY(call->has_missed_hint)) {
      RT_INCREMENT(&call->state->hint_misses);
      RT_STORE(&call->state->last_missed_hint, call->failed_condition);
    }
    if (RT_UNLIKELY(rt_log_level > (call->has_missed_hint ? RT_LOG_NOTHING : RT_LOG_SURPRISES))) {
      rt_log_call(call, status, false);
    }
  }
  return status;
}

// Ends a call of `_supported`.
RT_INLINE int rt_finish_query(RtCall* call, int status) {
  const bool would_allocate =
      status == RT_OK && call->lent.address == 0 && call->lent.needed_bytes > 0;
  return rt_finish(call, would_allocate ? rt_check_pools(call) : status, NULL);
}

RT_COLD int rt_load_library(void* stream) {
  RtCall call;
  rt_start(&call, stream);
  int status = rt_check_switch(&call);
  if (status == RT_OK) status = rt_load_all(&call);
  status = rt_release(&call, status);
  if (status != RT_OK) rt_report_failure(&call, status, NULL);
  return status;
}

// For the interface of `precast compile`, which returns only the driver's codes. CUDA and HIP
// number these alike.
RT_INLINE int rt_as_driver_status(int status) {
  enum { INVALID_VALUE = 1, NO_DEVICE = 100, NO_BINARY_FOR_GPU = 209, NOT_SUPPORTED = 801 };
  switch (status) {
    case RT_NO_DRIVER: return NO_DEVICE;
    case RT_NO_CODE: return NO_BINARY_FOR_GPU;
    case RT_DISABLED: return NOT_SUPPORTED;
    default: return status > RT_LAST_DRIVER_STATUS ? (int)INVALID_VALUE : status;
  }
}
