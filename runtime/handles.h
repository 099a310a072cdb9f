// Bound calls. A handle's graph is a capture of the plain call, on a stream of the handle's own, so
// the two cannot differ in what they check or enqueue.
#pragma once

#include "branches.h"
#include "runtime.h"

#ifdef RT_USE_HIP
#include "hip_graphs.h"
#else
#include "cuda_graphs.h"
#endif

// A call of an entry point, with the type of its arguments erased.
typedef struct {
  uint32_t entry;
  int (*body)(RtCall*, const void*);
  const void* arguments;
  size_t argument_bytes;
  RtLent lent;
} RtBinding;

// A copy of the arguments follows the handle in memory.
typedef struct {
  RtBinding binding;
  void* context;
  unsigned long long context_id;
  int device;
  void* capture_stream;
  void* executable;
  RtLent own;  // for a binding that has no workspace
} RtHandle;

RT_COLD int rt_refuse_handle(const char* message) {
  char* text = rt_thread_message();
  if (text != NULL) (void)snprintf(text, RT_MESSAGE_BYTES, "invalid argument: %s", message);
  return RT_INVALID_ARGUMENT;
}

// Replaces the handle's graph. On failure the graph is unchanged.
RT_COLD int rt_capture(RtCall* call, const RtBinding* binding, RtHandle* handle) {
  RT_TRY(rt_driver_begin_capture(call));
  call->may_branch = rt_can_branch();
  int status = binding->body(call, binding->arguments);
  void* graph = NULL;
  RtCall spare = *call;  // so that the first failure is the one reported
  const int ended = rt_driver_end_capture(status == RT_OK ? call : &spare, &graph);
  if (status == RT_OK) status = ended;
  if (status == RT_OK &&
      (handle->executable == NULL || !rt_driver_update(handle->executable, graph))) {
    void* executable = NULL;
    status = rt_driver_instantiate(call, graph, &executable);
    if (status == RT_OK && handle->executable != NULL)
      rt_driver_destroy_executable(handle->executable);
    if (status == RT_OK) handle->executable = executable;
  }
  if (graph != NULL) rt_driver_destroy_graph(graph);
  return status;
}

RT_COLD int rt_record(RtCall* call, const RtBinding* binding, RtHandle* handle) {
  if (handle->capture_stream == NULL)
    RT_TRY(rt_driver_create_stream(call, &handle->capture_stream));
  call->stream = handle->capture_stream;

  RtLent own = handle->own;
  if (binding->lent.address == 0 && call->lent.needed_bytes > own.bytes) {
    // Grow by at least half, so that a slowly growing size does not allocate at every step.
    own.bytes = rt_max(call->lent.needed_bytes, own.bytes + own.bytes / 2);
    RT_TRY(rt_driver_allocate_lasting(call, (size_t)own.bytes, &own.address));
  }
  if (binding->lent.address == 0) call->lent = own;
  const int status = rt_capture(call, binding, handle);
  const uint64_t unused = status == RT_OK ? handle->own.address : own.address;
  if (own.address != handle->own.address && unused != 0) rt_driver_free_lasting(unused);
  RT_TRY(status);

  handle->own = own;
  handle->binding = *binding;
  handle->binding.lent = call->lent;
  handle->binding.arguments = memcpy(handle + 1, binding->arguments, binding->argument_bytes);
  return RT_OK;
}

RT_COLD int rt_check_and_record(RtCall* call, const RtBinding* binding, RtHandle* handle) {
  call->lent = binding->lent;
  call->is_query = true;
  const int verdict = binding->body(call, binding->arguments);
  call->is_query = false;
  RT_TRY(verdict);
  if (rt_missing_for_graphs != NULL)
    return rt_fail(call, RT_NO_DRIVER, rt_missing_for_graphs, "is not in the driver");
  handle->context = call->context;
  handle->context_id = call->context_id;
  handle->device = call->device;
  RT_TRY(rt_driver_enter(call));

  // These calls must not disturb a graph capture that the application may have started.
  int mode = RT_CAPTURE_RELAXED;
  rt_driver_swap_capture_mode(&mode);
  const int status = rt_record(call, binding, handle);
  rt_driver_swap_capture_mode(&mode);
  return status;
}

RT_COLD void rt_destroy(RtHandle* handle) {
  if (handle == NULL) return;
  RtCall call;
  rt_start(&call, NULL);
  call.context = handle->context;
  call.device = handle->device;
  if (handle->capture_stream != NULL && rt_driver_enter(&call) == RT_OK) {
    int mode = RT_CAPTURE_RELAXED;
    rt_driver_swap_capture_mode(&mode);
    if (handle->executable != NULL) rt_driver_destroy_executable(handle->executable);
    if (handle->own.address != 0) rt_driver_free_lasting(handle->own.address);
    rt_driver_destroy_stream(handle->capture_stream);
    rt_driver_swap_capture_mode(&mode);
  }
  rt_driver_leave(&call);
  free(handle);
}

RT_COLD int rt_bind(const RtBinding* binding, void* stream, RtHandle** result) {
  enum { OUT_OF_MEMORY = 2 };  // in CUDA and in HIP
  if (result == NULL) return rt_refuse_handle("there is nowhere to put the handle");
  RtCall call;
  rt_start(&call, stream);
  rt_name_call(&call, binding->entry, binding->arguments);
  RtHandle* handle = (RtHandle*)calloc(1, sizeof(RtHandle) + binding->argument_bytes);
  int status = handle != NULL
                   ? rt_check_and_record(&call, binding, handle)
                   : rt_fail(&call, OUT_OF_MEMORY, "the host", "has no memory for a handle");
  status = rt_finish(&call, status, NULL);
  if (status == RT_OK) {
    *result = handle;
  } else {
    rt_destroy(handle);
  }
  return status;
}

RT_COLD int rt_rebind(const RtBinding* binding, RtHandle* handle) {
  if (handle == NULL) return rt_refuse_handle("the handle is NULL");
  if (handle->binding.entry != binding->entry)
    return rt_refuse_handle("the handle is bound to another entry point");
  RtCall call;
  rt_start(&call, handle->capture_stream);
  return rt_finish(&call, rt_check_and_record(&call, binding, handle), NULL);
}

RT_HOT int rt_replay(RtCall* call, const RtHandle* handle) {
  RT_TRY(rt_begin(call, handle->binding.entry, handle->binding.arguments));
  if (RT_UNLIKELY(call->device != handle->device)) {
    return rt_fail(call, RT_INVALID_ARGUMENT, "the stream",
                   "is not on the device that the handle was bound for");
  }
  int is_capturing = 0;
  RT_TRY(rt_driver_is_capturing(call, &is_capturing));
  // A graph cannot be launched into a capture, and would run in the context that it was made in.
  if (RT_UNLIKELY(is_capturing != 0 || call->context_id != handle->context_id)) {
    call->lent = handle->binding.lent;
    return handle->binding.body(call, handle->binding.arguments);
  }
  call->variant = "(bound)";
  return rt_driver_launch_graph(call, handle->executable);
}

RT_INLINE int rt_run(const RtHandle* handle, void* stream) {
  if (RT_UNLIKELY(handle == NULL)) return rt_refuse_handle("the handle is NULL");
  RtCall call;
  rt_start(&call, stream);
  return rt_finish(&call, rt_replay(&call, handle), NULL);
}
