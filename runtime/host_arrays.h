// Reads the arrays of integers that a function takes in host memory, such as sequence lengths.
#pragma once

#include "tables.h"

// Every value is 0 if the array is empty.
typedef struct {
  const unsigned char* data;
  int64_t count;
  uint32_t element_bytes;
  bool is_signed;
  int64_t max;
  int64_t min;
  int64_t sum;  // it wraps around, as PyTorch's does
  int64_t last;
  int64_t max_step;  // the largest difference of an element from the one before it
} RtHostArray;

// 0 for an index past the end.
RT_INLINE int64_t rt_host_element(const RtHostArray* array, int64_t index) {
  uint64_t bits = 0;
  if (index >= array->count) return 0;
  memcpy(&bits, array->data + index * array->element_bytes, array->element_bytes);
  const uint64_t sign = array->is_signed ? UINT64_C(1) << (8 * array->element_bytes - 1) : 0;
  return (int64_t)((bits ^ sign) - sign);
}

// Reads nothing if `count` is outside the declared range, because that call is then refused.
RT_INLINE RtHostArray rt_read_host_array(const void* data, int64_t count, int64_t most,
                                         uint32_t element_bytes, bool is_signed) {
  RtHostArray array = {(const unsigned char*)data, 0, element_bytes, is_signed, 0, 0, 0, 0, 0};
  if (data != NULL && count <= most) array.count = count;
  for (int64_t i = 0; i < array.count; ++i) {
    const int64_t value = rt_host_element(&array, i);
    const int64_t step = (int64_t)((uint64_t)value - (uint64_t)array.last);
    array.max = i == 0 ? value : rt_max(array.max, value);
    array.min = i == 0 ? value : rt_min(array.min, value);
    array.sum = (int64_t)((uint64_t)array.sum + (uint64_t)value);
    if (i > 0) array.max_step = i == 1 ? step : rt_max(array.max_step, step);
    array.last = value;
  }
  return array;
}

RT_INLINE int rt_check_host_array(RtCall* call, const void* data, int64_t count, const char* name) {
  if (RT_UNLIKELY(data == NULL && count > 0))
    return rt_fail(call, RT_INVALID_ARGUMENT, name, "is NULL");
  return RT_OK;
}
