// Lets the steps of a bound call that share no memory run side by side, as branches of its graph.
#pragma once

#include "devices.h"

// The bytes of one tensor of a call.
typedef struct {
  uint64_t start;
  int64_t bytes;
  bool is_written;
} RtSpan;

// Branches are planned on the assumption that no written tensor overlaps another tensor. A call
// that updates an input in place can break that assumption, so this checks it.
RT_COLD bool rt_are_apart(const RtSpan* spans, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    for (size_t j = 0; j < count && spans[i].is_written && spans[i].start != 0; ++j) {
      const RtSpan* first = spans[i].start <= spans[j].start ? &spans[i] : &spans[j];
      const RtSpan* second = first == &spans[i] ? &spans[j] : &spans[i];
      if (i != j && first->start != 0 && second->start - first->start < (uint64_t)first->bytes)
        return false;
    }
  }
  return true;
}

#ifdef RT_USE_HIP
RT_INLINE bool rt_can_branch(void) { return false; }

RT_INLINE int rt_follow(RtCall* call, void** nodes, size_t count) {
  (void)nodes;
  (void)count;
  return rt_fail(call, RT_NO_DRIVER, "branches", "are for CUDA alone");
}

RT_INLINE int rt_last_node(RtCall* call, void** node) { return rt_follow(call, node, 0); }
#else
RT_INLINE bool rt_can_branch(void) {
  return rt_cuda.cuStreamUpdateCaptureDependencies != NULL &&
         rt_cuda.cuStreamGetCaptureInfo_v2 != NULL;
}

// The next step that is captured waits only for these nodes.
RT_COLD int rt_follow(RtCall* call, void** nodes, size_t count) {
  RT_DRIVER(rt_cuda, cuStreamUpdateCaptureDependencies, call->stream, nodes, count,
            RT_CU_STREAM_SET_CAPTURE_DEPENDENCIES);
  return RT_OK;
}

RT_COLD int rt_last_node(RtCall* call, void** node) {
  int status = 0;
  void* const* nodes = NULL;
  size_t count = 0;
  RT_DRIVER(rt_cuda, cuStreamGetCaptureInfo_v2, call->stream, &status, NULL, NULL, &nodes, &count);
  if (count != 1)
    return rt_fail_in_driver(call, "cuStreamGetCaptureInfo", RT_CU_ERROR_NOT_SUPPORTED);
  *node = nodes[0];
  return RT_OK;
}
#endif
