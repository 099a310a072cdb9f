// The checks that generated code makes on a call's values, before anything is enqueued.
#pragma once

#include "tables.h"

RT_INLINE bool rt_holds(RtCall* call, bool condition, const char* text) {
  if (!condition) call->failed_condition = text;
  return condition;
}

RT_INLINE int rt_check_fault(RtCall* call, const char* text) {
  if (RT_UNLIKELY(call->fault != RT_FAULT_NONE)) {
    return rt_fail(call, RT_INVALID_ARGUMENT, text, rt_fault_name(call->fault));
  }
  return RT_OK;
}

RT_COLD int rt_fail_range(RtCall* call, int64_t value, int64_t lowest, int64_t highest,
                          const char* text) {
  call->problem.kind = RT_PROBLEM_RANGE;
  call->problem.subject = text;
  call->problem.value = value;
  call->problem.lowest = lowest;
  call->problem.highest = highest;
  return RT_INVALID_ARGUMENT;
}

RT_INLINE int rt_check_range(RtCall* call, int64_t value, int64_t lowest, int64_t highest,
                             const char* text) {
  RT_TRY(rt_check_fault(call, text));
  if (RT_UNLIKELY(value < lowest || value > highest)) {
    return rt_fail_range(call, value, lowest, highest, text);
  }
  return RT_OK;
}

RT_INLINE int rt_check_size(RtCall* call, int64_t value, const char* text) {
  return rt_check_range(call, value, 0, INT64_MAX, text);
}

RT_INLINE int rt_check_multiple_of_16(RtCall* call, uint64_t value, const char* text) {
  RT_TRY(rt_check_fault(call, text));
  if (RT_UNLIKELY(value % 16 != 0)) {
    return rt_fail(call, RT_INVALID_ARGUMENT, text, "must be a multiple of 16");
  }
  return RT_OK;
}

// Checks a condition that all variants share.
RT_INLINE int rt_require(RtCall* call, bool condition, const char* text) {
  RT_TRY(rt_check_fault(call, text));
  return RT_UNLIKELY(!condition) ? rt_fail(call, RT_NO_VARIANT, text, "is false") : RT_OK;
}
