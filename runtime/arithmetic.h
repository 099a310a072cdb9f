// The arithmetic of the expression language: Python's meaning on checked 64-bit integers.
//
// The tool folds constants with these same functions, so build time and run time cannot disagree.
// A failed operation records the first fault and returns a harmless value. Nothing here needs libm.
#pragma once

#include "platform.h"

typedef enum {
  RT_FAULT_NONE,
  RT_FAULT_OVERFLOW,
  RT_FAULT_DIVISION_BY_ZERO,
  RT_FAULT_NEGATIVE_POWER,
} RtFault;

RT_INLINE const char* rt_fault_name(RtFault fault) {
  switch (fault) {
    case RT_FAULT_OVERFLOW: return "overflows 64 bits";
    case RT_FAULT_DIVISION_BY_ZERO: return "divides by zero";
    case RT_FAULT_NEGATIVE_POWER: return "has a negative exponent or shift count";
    default: return "has no fault";
  }
}

RT_INLINE int64_t rt_raise(RtFault* fault, RtFault kind) {
  if (*fault == RT_FAULT_NONE) *fault = kind;
  return 0;
}

// Widens like a cast, but hides the operand's type, so an always-true guard causes no warning.
RT_INLINE int64_t rt_int(int64_t a) { return a; }

RT_INLINE int64_t rt_add(RtFault* fault, int64_t a, int64_t b) {
  int64_t sum = 0;
  return RT_ADD_OVERFLOWS(a, b, &sum) ? rt_raise(fault, RT_FAULT_OVERFLOW) : sum;
}

RT_INLINE int64_t rt_subtract(RtFault* fault, int64_t a, int64_t b) {
  int64_t difference = 0;
  return RT_SUBTRACT_OVERFLOWS(a, b, &difference) ? rt_raise(fault, RT_FAULT_OVERFLOW) : difference;
}

RT_INLINE int64_t rt_multiply(RtFault* fault, int64_t a, int64_t b) {
  int64_t product = 0;
  return RT_MULTIPLY_OVERFLOWS(a, b, &product) ? rt_raise(fault, RT_FAULT_OVERFLOW) : product;
}

RT_INLINE int64_t rt_negate(RtFault* fault, int64_t a) { return rt_subtract(fault, 0, a); }
RT_INLINE int64_t rt_abs(RtFault* fault, int64_t a) { return a < 0 ? rt_negate(fault, a) : a; }
RT_INLINE int64_t rt_min(int64_t a, int64_t b) { return b < a ? b : a; }
RT_INLINE int64_t rt_max(int64_t a, int64_t b) { return b > a ? b : a; }

// C's `/` and `%`, which round toward zero.
RT_INLINE int64_t rt_truncating_divide(RtFault* fault, int64_t a, int64_t b) {
  if (b == 0) return rt_raise(fault, RT_FAULT_DIVISION_BY_ZERO);
  return b == -1 ? rt_negate(fault, a) : a / b;
}

RT_INLINE int64_t rt_truncating_modulo(RtFault* fault, int64_t a, int64_t b) {
  if (b == 0) return rt_raise(fault, RT_FAULT_DIVISION_BY_ZERO);
  return b == -1 ? 0 : a % b;
}

RT_INLINE int64_t rt_floor_divide(RtFault* fault, int64_t a, int64_t b) {
  const int64_t rest = rt_truncating_modulo(fault, a, b);
  return rt_truncating_divide(fault, a, b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
}

RT_INLINE int64_t rt_cdiv(RtFault* fault, int64_t a, int64_t b) {
  const int64_t rest = rt_truncating_modulo(fault, a, b);
  return rt_truncating_divide(fault, a, b) + (rest != 0 && (rest < 0) == (b < 0) ? 1 : 0);
}

RT_INLINE int64_t rt_modulo(RtFault* fault, int64_t a, int64_t b) {
  const int64_t rest = rt_truncating_modulo(fault, a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

RT_INLINE int64_t rt_power(RtFault* fault, int64_t base, int64_t exponent) {
  if (exponent < 0) return rt_raise(fault, RT_FAULT_NEGATIVE_POWER);
  int64_t result = 1;
  while (true) {
    if (exponent % 2 == 1) result = rt_multiply(fault, result, base);
    exponent /= 2;
    if (exponent == 0) return result;
    base = rt_multiply(fault, base, base);
  }
}

RT_INLINE int64_t rt_shift_right(RtFault* fault, int64_t a, int64_t count) {
  if (count < 0) return rt_raise(fault, RT_FAULT_NEGATIVE_POWER);
  return a >> rt_min(count, 63);
}

RT_INLINE int64_t rt_shift_left(RtFault* fault, int64_t a, int64_t count) {
  if (count < 0) return rt_raise(fault, RT_FAULT_NEGATIVE_POWER);
  if (a == 0) return 0;
  if (count > 63) return rt_raise(fault, RT_FAULT_OVERFLOW);
  const int64_t shifted = (int64_t)((uint64_t)a << count);
  return shifted >> count == a ? shifted : rt_raise(fault, RT_FAULT_OVERFLOW);
}

// As `triton.next_power_of_2`, which gives 0 for anything below 1.
RT_INLINE int64_t rt_next_pow2(RtFault* fault, int64_t a) {
  if (a <= 1) return rt_max(a, 0);
  return rt_shift_left(fault, 1, 64 - RT_LEADING_ZEROS((uint64_t)a - 1));
}

RT_INLINE int64_t rt_from_unsigned(RtFault* fault, uint64_t a) {
  return a > (uint64_t)INT64_MAX ? rt_raise(fault, RT_FAULT_OVERFLOW) : (int64_t)a;
}

RT_INLINE double rt_float_from_bits(uint64_t bits) {
  double value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

RT_INLINE uint64_t rt_float_bits(double value) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

#define RT_SIGN_BIT (UINT64_C(1) << 63)
#define RT_INFINITY rt_float_from_bits(UINT64_C(0x7ff0000000000000))
#define RT_NAN rt_float_from_bits(UINT64_C(0x7ff8000000000000))
#define RT_TWO_TO_63 9223372036854775808.0

RT_INLINE double rt_float_abs(double a) {
  return rt_float_from_bits(rt_float_bits(a) & ~RT_SIGN_BIT);
}

RT_INLINE double rt_with_sign_of(double magnitude, double sign) {
  return rt_float_from_bits(rt_float_bits(magnitude) | (rt_float_bits(sign) & RT_SIGN_BIT));
}

RT_INLINE double rt_float_min(double a, double b) { return b < a ? b : a; }
RT_INLINE double rt_float_max(double a, double b) { return b > a ? b : a; }

RT_INLINE int64_t rt_float_to_int(RtFault* fault, double a) {
  return a >= -RT_TWO_TO_63 && a < RT_TWO_TO_63 ? (int64_t)a : rt_raise(fault, RT_FAULT_OVERFLOW);
}

RT_INLINE double rt_float_divide(RtFault* fault, double a, double b) {
  return b == 0 ? (double)rt_raise(fault, RT_FAULT_DIVISION_BY_ZERO) : a / b;
}

// Python rounds the exact quotient of two integers once, even where they do not fit a double.
RT_INLINE double rt_divide(RtFault* fault, int64_t a, int64_t b) {
  const uint64_t top = a < 0 ? 0 - (uint64_t)a : (uint64_t)a;
  const uint64_t bottom = b < 0 ? 0 - (uint64_t)b : (uint64_t)b;
  if (a == 0 || b == 0 || (top | bottom) >> 53 == 0) {
    return rt_float_divide(fault, (double)a, (double)b);
  }
  uint64_t quotient = top / bottom;
  uint64_t rest = top % bottom;
  double scale = (a < 0) != (b < 0) ? -1.0 : 1.0;
  while (quotient >> 62 == 0) {
    rest *= 2;
    quotient = quotient * 2 + rest / bottom;
    rest %= bottom;
    scale /= 2;
  }
  return (double)(quotient | (rest != 0 ? 1U : 0U)) * scale;
}

// C's fmod for a divisor other than zero. Each subtraction is exact.
RT_INLINE double rt_float_remainder(double a, double b) {
  double rest = rt_float_abs(a);
  const double unit = rt_float_abs(b);
  const bool has_remainder = rest < RT_INFINITY && unit > 0;  // and neither is NaN
  if (!has_remainder) return RT_NAN;
  double step = unit;
  while (step * 2 <= rest) step *= 2;
  while (rest >= unit) {
    if (rest >= step) rest -= step;
    step /= 2;
  }
  return rt_with_sign_of(rest, a);
}

RT_INLINE double rt_float_modulo(RtFault* fault, double a, double b) {
  if (b == 0) return (double)rt_raise(fault, RT_FAULT_DIVISION_BY_ZERO);
  const double rest = rt_float_remainder(a, b);
  if (rest == 0) return rt_with_sign_of(0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

RT_INLINE double rt_float_floor_divide(RtFault* fault, double a, double b) {
  if (b == 0) return (double)rt_raise(fault, RT_FAULT_DIVISION_BY_ZERO);
  const double rest = rt_float_remainder(a, b);
  const double quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  if (quotient == 0) return rt_with_sign_of(0, a / b);
  if (!(rt_float_abs(quotient) < RT_TWO_TO_63)) return quotient;
  // The quotient is within rounding of a whole number: take the nearest, and the lower on a tie.
  double whole = (double)(int64_t)quotient;
  if (whole > quotient) whole -= 1;
  return quotient - whole > 0.5 ? whole + 1 : whole;
}

// A float with the sign of `a - b`, computed without rounding `a`. NaN if `b` is.
RT_INLINE double rt_compare_mixed(int64_t a, double b) {
  if ((double)a != b) return (double)a - b;
  return b >= RT_TWO_TO_63 ? -1.0 : (double)(a - (int64_t)b);
}

// Rounds to nearest, ties to even, into a 16-bit float with `fraction_bits` stored digits.
RT_INLINE uint16_t rt_narrow_float(double value, int fraction_bits) {
  const uint64_t bits = rt_float_bits(value);
  const uint64_t sign = bits >> 48 & 0x8000U;
  const uint64_t infinity = UINT64_C(0x7fff) >> fraction_bits << fraction_bits;
  if ((bits & ~RT_SIGN_BIT) > rt_float_bits(RT_INFINITY)) return (uint16_t)(sign | 0x7fffU);
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int exponent = (int)(bits >> 52 & 0x7ffU) - 1023 + bias;
  const int dropped = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
  if (dropped > 54) return (uint16_t)sign;
  const uint64_t digits = (bits & ((UINT64_C(1) << 52) - 1)) | UINT64_C(1) << 52;
  const uint64_t half = UINT64_C(1) << (dropped - 1);
  const uint64_t rounded = (digits + half - 1 + (digits >> dropped & 1U)) >> dropped;
  // The leading digit of `rounded` carries into the exponent.
  const uint64_t result = ((uint64_t)(exponent < 1 ? 0 : exponent - 1) << fraction_bits) + rounded;
  return (uint16_t)(sign | (result < infinity ? result : infinity));
}

RT_INLINE uint16_t rt_to_fp16(double value) { return rt_narrow_float(value, 10); }
RT_INLINE uint16_t rt_to_bf16(double value) { return rt_narrow_float(value, 7); }
