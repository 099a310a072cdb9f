// The same operations as cuda_graphs.h, through HIP.
#pragma once

#include "hip_driver.h"

enum { RT_CAPTURE_RELAXED = RT_HIP_STREAM_CAPTURE_MODE_RELAXED };

RT_INLINE void rt_driver_swap_capture_mode(int* mode) {
  rt_hip.hipThreadExchangeStreamCaptureMode(mode);
}

RT_COLD int rt_driver_create_stream(RtCall* call, void** stream) {
  RT_DRIVER(rt_hip, hipStreamCreateWithFlags, stream, RT_HIP_STREAM_NON_BLOCKING);
  return RT_OK;
}

RT_COLD int rt_driver_begin_capture(RtCall* call) {
  RT_DRIVER(rt_hip, hipStreamBeginCapture, call->stream, RT_CAPTURE_RELAXED);
  return RT_OK;
}

RT_COLD int rt_driver_end_capture(RtCall* call, void** graph) {
  RT_DRIVER(rt_hip, hipStreamEndCapture, call->stream, graph);
  return RT_OK;
}

RT_COLD int rt_driver_instantiate(RtCall* call, void* graph, void** executable) {
  RT_DRIVER(rt_hip, hipGraphInstantiateWithFlags, executable, graph, 0);
  return RT_OK;
}

RT_COLD bool rt_driver_update(void* executable, void* graph) {
  void* node = NULL;
  int result = 0;
  return rt_hip.hipGraphExecUpdate(executable, graph, &node, &result) == 0;
}

RT_COLD int rt_driver_allocate_lasting(RtCall* call, size_t bytes, uint64_t* address) {
  void* pointer = NULL;
  RT_DRIVER(rt_hip, hipMalloc, &pointer, bytes);
  *address = (uintptr_t)pointer;
  return RT_OK;
}

RT_COLD void rt_driver_free_lasting(uint64_t address) { rt_hip.hipFree(rt_hip_pointer(address)); }
RT_COLD void rt_driver_destroy_stream(void* stream) { rt_hip.hipStreamDestroy(stream); }
RT_COLD void rt_driver_destroy_graph(void* graph) { rt_hip.hipGraphDestroy(graph); }
RT_COLD void rt_driver_destroy_executable(void* executable) {
  rt_hip.hipGraphExecDestroy(executable);
}

RT_INLINE int rt_driver_is_capturing(RtCall* call, int* status) {
  RT_DRIVER(rt_hip, hipStreamIsCapturing, call->stream, status);
  return RT_OK;
}

RT_INLINE int rt_driver_launch_graph(RtCall* call, void* executable) {
  RT_TRY(rt_driver_enter(call));
  RT_DRIVER(rt_hip, hipGraphLaunch, executable, call->stream);
  return RT_OK;
}

RT_INLINE bool rt_can_upload(void) {
  return rt_hip.hipMalloc != NULL && rt_hip.hipFree != NULL && rt_hip.hipMemcpyWithStream != NULL &&
         rt_hip.hipStreamSynchronize != NULL;
}

RT_COLD int rt_driver_synchronize(RtCall* call) {
  RT_DRIVER(rt_hip, hipStreamSynchronize, call->stream);
  return RT_OK;
}

// An upload with HIP waits for its copy, so it needs no pinned memory. `*memory` may be NULL.
RT_COLD int rt_driver_allocate_for_uploads(RtCall* call, size_t bytes, void** memory) {
  (void)call;
  *memory = malloc(bytes);
  return RT_OK;
}

RT_COLD void rt_driver_free_for_uploads(void* memory) { free(memory); }

RT_COLD int rt_driver_upload(RtCall* call, uint64_t to, const void* from, size_t bytes) {
  enum { HOST_TO_DEVICE = 1 };
  RT_DRIVER(rt_hip, hipMemcpyWithStream, rt_hip_pointer(to), from, bytes, HOST_TO_DEVICE,
            call->stream);
  return RT_OK;
}
