// Steps that call a callback of the application's, or another entry point of the library.
#pragma once

#include "runtime.h"

// A callback is checked before the call enqueues anything, and once more before it runs.
RT_INLINE int rt_prepare_callback(RtCall* call, RtFallback callback, const char* subject,
                                  bool is_query) {
  if (RT_UNLIKELY(callback.function == NULL)) {
    return rt_fail(call, is_query ? RT_INVALID_ARGUMENT : RT_LAST_DRIVER_STATUS, subject,
                   "has not been set");
  }
  return is_query ? RT_OK : rt_driver_enter(call);
}

// `status` is that of the entry point, or of its `_supported` in a query.
RT_INLINE int rt_check_callee(RtCall* call, const char* subject, int status, bool is_query) {
  if (!is_query || status <= RT_LAST_DRIVER_STATUS) return rt_check_driver(call, subject, status);
  return rt_fail(call, status == RT_NO_CODE ? (int)RT_NO_VARIANT : status, subject,
                 "does not accept its part of this call");
}
