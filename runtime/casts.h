// Converts a checkpoint's floats to the type of the model, as PyTorch does: through fp32, and
// rounding to the nearest even.
#pragma once

#include "arithmetic.h"

typedef enum { RT_NOT_A_FLOAT, RT_F16, RT_BF16, RT_F32, RT_F64 } RtFloatType;

// An 8-bit float does not count. Its checkpoint has scales, which a plain cast would ignore.
RT_COLD RtFloatType rt_float_type(const char* type) {
  static const char* const names[] = {"F16", "BF16", "F32", "F64"};
  for (int i = 0; i < 4; ++i) {
    if (strcmp(type, names[i]) == 0) return (RtFloatType)(RT_F16 + i);
  }
  return RT_NOT_A_FLOAT;
}

RT_HOT float rt_single_from_bits(uint32_t bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

RT_HOT float rt_widen_fp16(uint32_t half) {
  const uint32_t sign = (half & 0x8000) << 16;
  const uint32_t rest = half & 0x7FFF;
  if (rest >= 0x7C00) return rt_single_from_bits(sign | 0x7F800000 | rest << 13);
  if (rest >= 0x400) return rt_single_from_bits(sign | ((rest << 13) + ((127 - 15) << 23)));
  const float subnormal = (float)rest / (float)(1 << 24);
  return sign != 0 ? -subnormal : subnormal;
}

RT_HOT float rt_load_float(RtFloatType type, const unsigned char* data, size_t index) {
  uint16_t half = 0;
  float single = 0;
  double wide = 0;
  if (type == RT_F64) {
    memcpy(&wide, data + 8 * index, 8);
    return (float)wide;
  }
  if (type == RT_F32) {
    memcpy(&single, data + 4 * index, 4);
    return single;
  }
  memcpy(&half, data + 2 * index, 2);
  return type == RT_F16 ? rt_widen_fp16(half) : rt_single_from_bits((uint32_t)half << 16);
}

RT_HOT uint16_t rt_narrow_to_bf16(float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  const bool is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
  return (uint16_t)(is_nan ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

RT_APART void rt_cast_floats(RtFloatType from, const unsigned char* source, RtFloatType to,
                             unsigned char* target, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const float single = rt_load_float(from, source, i);
    if (to == RT_F64) {
      const double wide = single;
      memcpy(target + 8 * i, &wide, 8);
    } else if (to == RT_F32) {
      memcpy(target + 4 * i, &single, 4);
    } else {
      const uint16_t half = to == RT_F16 ? rt_to_fp16(single) : rt_narrow_to_bf16(single);
      memcpy(target + 2 * i, &half, 2);
    }
  }
}
