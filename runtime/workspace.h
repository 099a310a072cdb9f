// Places a call's temporaries in the caller's workspace, or in memory that the call allocates.
#pragma once

#include "devices.h"

enum { RT_WORKSPACE_ALIGNMENT = 256 };

typedef struct {
  int64_t start;
  int64_t end;
} RtPlace;

RT_INLINE RtPlace rt_place(RtCall* call, int64_t start, int64_t bytes) {
  const int64_t units = rt_cdiv(&call->fault, rt_max(bytes, 0), RT_WORKSPACE_ALIGNMENT);
  const RtPlace place = {
      start, rt_add(&call->fault, start, rt_multiply(&call->fault, units, RT_WORKSPACE_ALIGNMENT))};
  // A query returns before anything is allocated, but must know whether the call would allocate.
  if (RT_UNLIKELY(call->is_query))
    call->lent.needed_bytes = rt_max(call->lent.needed_bytes, place.end);
  return place;
}

RT_INLINE RtLent rt_lent(void* workspace, size_t bytes) {
  const RtLent lent = {(uintptr_t)workspace, bytes > INT64_MAX ? INT64_MAX : (int64_t)bytes, 0};
  return lent;
}

RT_INLINE int rt_check_lent_workspace(RtCall* call, int64_t needed_bytes) {
  call->lent.needed_bytes = needed_bytes;
  if (call->lent.address == 0) return RT_OK;
  if (RT_UNLIKELY(call->lent.address % RT_WORKSPACE_ALIGNMENT != 0)) {
    return rt_fail(call, RT_INVALID_ARGUMENT, "workspace", "must be a multiple of 256");
  }
  return rt_check_range(call, call->lent.bytes, needed_bytes, INT64_MAX, "workspace_bytes");
}

// Without a pool, memory could only be freed by waiting for the device, which a call never does.
RT_INLINE int rt_check_pools(RtCall* call) {
  if (RT_UNLIKELY(!rt_supports_pools[call->device])) {
    return rt_fail(call, RT_NO_VARIANT,
                   "it needs temporary memory, and the device has no memory pools;",
                   "an exported function can be given a workspace instead");
  }
  return RT_OK;
}

RT_INLINE int rt_take_workspace(RtCall* call, int64_t bytes, uint64_t* address) {
  if (bytes == 0) return RT_OK;
  RT_TRY(rt_check_pools(call));
  RT_TRY(rt_driver_enter(call));
  RT_TRY(rt_driver_allocate(call, (size_t)bytes, address));
  call->workspace = *address;
  return RT_OK;
}

RT_INLINE int rt_give_size(RtCall* call, int64_t needed_bytes, size_t* bytes) {
  RT_TRY(rt_check_fault(call, "the workspace's size"));
  if (bytes == NULL) return rt_fail(call, RT_INVALID_ARGUMENT, "bytes", "is NULL");
  *bytes = (size_t)needed_bytes;
  return RT_OK;
}
