// Copies weights from a checkpoint's files to the device. One thread reads and casts more slowly
// than the GPU copies, so several share the pieces.
#pragma once

#include "casts.h"
#include "checkpoints.h"
#include "handles.h"

enum { RT_PIECE_BYTES = 1 << 20, RT_UPLOADERS = 4 };

typedef struct {
  const char* const* names;  // that a checkpoint may have for it, the best first, and then NULL
  const char* type;
  uint64_t rank;
  uint64_t shape[RT_MOST_RANK];
  uint64_t offset;  // in the allocation, or in the staging buffer
  int64_t job;      // that prepares other weights from this one, or else 0
} RtWeight;

RT_COLD const RtStoredTensor* rt_find_weight(const RtTensorList* list, const RtWeight* weight) {
  const RtStoredTensor* tensor = NULL;
  for (const char* const* name = weight->names; *name != NULL && tensor == NULL; ++name)
    tensor = rt_find_tensor(list, *name);
  return tensor;
}

RT_COLD int rt_out_of_host_memory(RtCall* call) {
  enum { OUT_OF_MEMORY = 2 };  // in CUDA and in HIP
  return rt_fail(call, OUT_OF_MEMORY, "the host", "has no memory to open a model");
}

// The weights of one job, and where they go.
typedef struct {
  const RtWeight* weights;  // those of other jobs are skipped
  size_t count;
  int64_t job;
  uint64_t base;
} RtPlacement;

// One thread's share: of every `stride` pieces, it takes the one at `first`.
typedef struct {
  RtCall call;
  RtCheckpoint checkpoint;  // a copy with a file of its own, which owns nothing else
  RtPlacement placement;
  size_t first;
  size_t stride;
  unsigned char* pieces;  // it fills one of these two, while the GPU copies from the other
  int status;
  RtThread thread;
  unsigned char stored[RT_PIECE_BYTES];  // a piece that is yet to be cast
} RtUploader;

// `seen` counts the pieces of all threads.
RT_COLD int rt_upload_weight(RtUploader* own, const RtWeight* weight, size_t* seen) {
  const RtStoredTensor* tensor = rt_find_weight(&own->checkpoint.list, weight);
  const uint64_t stored_bytes = rt_bits_of_type(tensor->type) / 8;
  const uint64_t bytes = rt_bits_of_type(weight->type) / 8;
  const int64_t most = RT_PIECE_BYTES / rt_max((int64_t)stored_bytes, (int64_t)bytes);
  const bool is_cast = strcmp(tensor->type, weight->type) != 0;
  for (uint64_t done = 0; done < tensor->elements; done += (uint64_t)most, ++*seen) {
    if (*seen % own->stride != own->first) continue;
    const size_t count = (size_t)rt_min((int64_t)(tensor->elements - done), most);
    unsigned char* piece = own->pieces + *seen / own->stride % 2 * RT_PIECE_BYTES;
    if (!rt_read_tensor(&own->checkpoint, tensor, done * stored_bytes,
                        is_cast ? own->stored : piece, count * stored_bytes))
      return RT_BAD_WEIGHTS;
    if (is_cast) {
      rt_cast_floats(rt_float_type(tensor->type), own->stored, rt_float_type(weight->type), piece,
                     count);
    }
    const uint64_t address = own->placement.base + weight->offset + done * bytes;
    RT_TRY(rt_driver_upload(&own->call, address, piece, count * bytes));
  }
  return RT_OK;
}

RT_COLD void rt_upload_share(void* erased) {
  RtUploader* own = (RtUploader*)erased;
  const RtPlacement* placement = &own->placement;
  size_t seen = 0;
  own->status = rt_driver_enter(&own->call);
  for (size_t i = 0; i < placement->count && own->status == RT_OK; ++i) {
    if (placement->weights[i].job == placement->job)
      own->status = rt_upload_weight(own, &placement->weights[i], &seen);
  }
  const int waited = rt_driver_synchronize(&own->call);
  if (own->status == RT_OK) own->status = waited;
  rt_driver_leave(&own->call);
}

// Returns once the weights are on the device.
RT_COLD int rt_upload_weights(RtCall* call, RtCheckpoint* checkpoint, RtUploader* uploaders,
                              RtPlacement placement) {
  // A stream's handle may mean another stream in each thread, so earlier work must have ended.
  RT_TRY(rt_driver_synchronize(call));
  uint64_t bytes = 0;
  for (size_t i = 0; i < placement.count; ++i) {
    if (placement.weights[i].job != placement.job) continue;
    const RtStoredTensor* tensor = rt_find_weight(&checkpoint->list, &placement.weights[i]);
    bytes += tensor->end - tensor->begin;
  }
  const size_t count = bytes > 2 * (uint64_t)RT_PIECE_BYTES ? (size_t)RT_UPLOADERS : 1;
  // The calling thread takes the first share, once the others have begun.
  for (size_t i = count; i-- > 0;) {
    RtUploader* each = &uploaders[i];
    each->call = *call;
    each->call.has_switched_context = false;
    each->placement = placement;
    each->stride = count;
    if (i == 0 || !rt_start_thread(&each->thread, rt_upload_share, each)) rt_upload_share(each);
  }
  int status = RT_OK;
  for (size_t i = 0; i < count; ++i) {
    RtUploader* each = &uploaders[i];
    rt_join_thread(&each->thread);
    if (status != RT_OK || each->status == RT_OK) continue;
    status = each->status;
    call->problem = each->call.problem;
    memcpy(checkpoint->path, each->checkpoint.path, sizeof checkpoint->path);
    memcpy(checkpoint->list.cause, each->checkpoint.list.cause, sizeof checkpoint->list.cause);
  }
  return status;
}

RT_COLD void rt_free_uploaders(RtUploader* uploaders) {
  if (uploaders == NULL) return;
  for (size_t i = 0; i < RT_UPLOADERS; ++i) rt_close_file(&uploaders[i].checkpoint);
  rt_driver_free_for_uploads(uploaders[0].pieces);
  free(uploaders);
}

RT_COLD int rt_make_uploaders(RtCall* call, const RtCheckpoint* checkpoint, RtUploader** result) {
  const size_t bytes_of_each = (size_t)2 * RT_PIECE_BYTES;
  void* pieces = NULL;
  RT_TRY(rt_driver_allocate_for_uploads(call, RT_UPLOADERS * bytes_of_each, &pieces));
  if (pieces == NULL) return rt_out_of_host_memory(call);
  RtUploader* uploaders = (RtUploader*)calloc(RT_UPLOADERS, sizeof(RtUploader));
  if (uploaders == NULL) {
    rt_driver_free_for_uploads(pieces);
    return rt_out_of_host_memory(call);
  }
  for (size_t i = 0; i < RT_UPLOADERS; ++i) {
    uploaders[i].checkpoint = *checkpoint;
    uploaders[i].checkpoint.file = NULL;
    uploaders[i].first = i;
    uploaders[i].pieces = (unsigned char*)pieces + i * bytes_of_each;
  }
  *result = uploaders;
  return RT_OK;
}
