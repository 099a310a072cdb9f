// The CUDA driver calls of bound calls and of models. All need the call's context to be current,
// except those that test for a capture and launch a graph.
#pragma once

#include "cuda_driver.h"

enum { RT_CAPTURE_RELAXED = RT_CU_STREAM_CAPTURE_MODE_RELAXED };

RT_INLINE void rt_driver_swap_capture_mode(int* mode) {
  rt_cuda.cuThreadExchangeStreamCaptureMode(mode);
}

RT_COLD int rt_driver_create_stream(RtCall* call, void** stream) {
  RT_DRIVER(rt_cuda, cuStreamCreate, stream, RT_CU_STREAM_NON_BLOCKING);
  return RT_OK;
}

RT_COLD int rt_driver_begin_capture(RtCall* call) {
  RT_DRIVER(rt_cuda, cuStreamBeginCapture_v2, call->stream, RT_CAPTURE_RELAXED);
  return RT_OK;
}

RT_COLD int rt_driver_end_capture(RtCall* call, void** graph) {
  RT_DRIVER(rt_cuda, cuStreamEndCapture, call->stream, graph);
  return RT_OK;
}

RT_COLD int rt_driver_instantiate(RtCall* call, void* graph, void** executable) {
  RT_DRIVER(rt_cuda, cuGraphInstantiateWithFlags, executable, graph, 0);
  return RT_OK;
}

// On failure the executable is unchanged.
RT_COLD bool rt_driver_update(void* executable, void* graph) {
  RtCuGraphUpdateResult result = {0, {NULL, NULL}};
  return rt_cuda.cuGraphExecUpdate_v2(executable, graph, &result) == 0;
}

RT_COLD int rt_driver_allocate_lasting(RtCall* call, size_t bytes, uint64_t* address) {
  RT_DRIVER(rt_cuda, cuMemAlloc_v2, address, bytes);
  return RT_OK;
}

// It waits for the work that may still use the memory.
RT_COLD void rt_driver_free_lasting(uint64_t address) { rt_cuda.cuMemFree_v2(address); }
RT_COLD void rt_driver_destroy_stream(void* stream) { rt_cuda.cuStreamDestroy_v2(stream); }
RT_COLD void rt_driver_destroy_graph(void* graph) { rt_cuda.cuGraphDestroy(graph); }
RT_COLD void rt_driver_destroy_executable(void* executable) {
  rt_cuda.cuGraphExecDestroy(executable);
}

RT_INLINE int rt_driver_is_capturing(RtCall* call, int* status) {
  RT_DRIVER(rt_cuda, cuStreamIsCapturing, call->stream, status);
  return RT_OK;
}

RT_INLINE int rt_driver_launch_graph(RtCall* call, void* executable) {
  RT_DRIVER(rt_cuda, cuGraphLaunch, executable, call->stream);
  return RT_OK;
}

RT_INLINE bool rt_can_upload(void) {
  return rt_cuda.cuMemAlloc_v2 != NULL && rt_cuda.cuMemFree_v2 != NULL &&
         rt_cuda.cuMemHostAlloc != NULL && rt_cuda.cuMemFreeHost != NULL &&
         rt_cuda.cuMemcpyHtoDAsync_v2 != NULL && rt_cuda.cuStreamSynchronize != NULL;
}

RT_COLD int rt_driver_synchronize(RtCall* call) {
  RT_DRIVER(rt_cuda, cuStreamSynchronize, call->stream);
  return RT_OK;
}

// The GPU copies from pinned memory by itself, while the host reads the next piece of a file.
RT_COLD int rt_driver_allocate_for_uploads(RtCall* call, size_t bytes, void** memory) {
  RT_DRIVER(rt_cuda, cuMemHostAlloc, memory, bytes, 0);
  return RT_OK;
}

RT_COLD void rt_driver_free_for_uploads(void* memory) { rt_cuda.cuMemFreeHost(memory); }

// The source may be changed once the next upload has returned.
RT_COLD int rt_driver_upload(RtCall* call, uint64_t to, const void* from, size_t bytes) {
  RT_TRY(rt_driver_synchronize(call));
  RT_DRIVER(rt_cuda, cuMemcpyHtoDAsync_v2, to, from, bytes, call->stream);
  return RT_OK;
}
