// Encodes TMA descriptors. Recent ones are cached, because encoding adds to the time of a launch.
#pragma once

#include "cuda_driver.h"

// The arguments of cuTensorMapEncodeTiled. Dimensions run from the innermost, and `strides`, in
// bytes, has one for each.
typedef struct {
  int data_type;
  int swizzle;
  int fill;
  uint32_t rank;
  uint32_t box[5];
  uint64_t shape[5];
  uint64_t strides[5];
} RtTensorLayout;

RT_APART int rt_encode_anew(RtCall* call, RtTensorMap* map, uint64_t base,
                            const RtTensorLayout* layout) {
  const uint32_t steps[5] = {1, 1, 1, 1, 1};
  RT_TRY(rt_driver_enter(call));
  RT_DRIVER(rt_cuda, cuTensorMapEncodeTiled, map, layout->data_type, layout->rank,
            (void*)(uintptr_t)base, layout->shape, layout->strides + 1, layout->box, steps,
            RT_CU_TENSOR_MAP_INTERLEAVE_NONE, layout->swizzle,
            RT_CU_TENSOR_MAP_L2_PROMOTION_L2_128B, layout->fill);
  rt_mend_tensor_map(map, rt_cuda_version, layout->rank, layout->shape, layout->strides);
  return RT_OK;
}

enum { RT_REMEMBERED_MAP_BITS = 8 };

typedef struct {
  RtTensorMap map;
  RtTensorLayout layout;  // of rank 0 until it is first used
  uint64_t base;
  int device;
  int is_held;
} RtRememberedMap;

RT_INLINE bool rt_is_same_layout(const RtTensorLayout* a, const RtTensorLayout* b) {
  bool is_same = a->rank == b->rank && a->data_type == b->data_type && a->swizzle == b->swizzle &&
                 a->fill == b->fill;
  for (uint32_t axis = 0; is_same && axis < a->rank; ++axis) {
    is_same = a->box[axis] == b->box[axis] && a->shape[axis] == b->shape[axis] &&
              a->strides[axis] == b->strides[axis];
  }
  return is_same;
}

// No call waits. If another thread is using the cache entry, the call encodes without the cache.
RT_APART int rt_encode_tensor_map(RtCall* call, RtTensorMap* map, uint64_t base,
                                  const RtTensorLayout* layout) {
  static RtRememberedMap remembered[1 << RT_REMEMBERED_MAP_BITS];
  const uint64_t mixed = (base + layout->box[layout->rank - 1]) * UINT64_C(0x9E3779B97F4A7C15);
  RtRememberedMap* place = &remembered[mixed >> (64 - RT_REMEMBERED_MAP_BITS)];
  if (RT_EXCHANGE(&place->is_held, 1) != 0) return rt_encode_anew(call, map, base, layout);
  int status = RT_OK;
  if (place->base == base && place->device == call->device &&
      rt_is_same_layout(&place->layout, layout)) {
    *map = place->map;
  } else {
    status = rt_encode_anew(call, map, base, layout);
    if (status == RT_OK) {
      place->map = *map;
      place->layout = *layout;
      place->base = base;
      place->device = call->device;
    }
  }
  RT_STORE(&place->is_held, 0);
  return status;
}
