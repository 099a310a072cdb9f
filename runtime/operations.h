// Expressions as a table of operations, which a loop evaluates. Long functions use this form,
// because a compiler needs far more time for code than for data.
//
// Every value is 64 bits in a numbered slot: an integer, an address, 0 or 1, or a double's bits.
// Each slot also has the fault of its expression, so a fault counts only where the value is used.
#pragma once

#include "arithmetic.h"

typedef enum {
  RT_OP_CONSTANT,  // `left` and `right` are its low and high halves, and not slots
  RT_OP_IF,        // `right` if `left` is true. Otherwise 0, and a fault of `right` is ignored
  RT_OP_ADD,
  RT_OP_SUBTRACT,
  RT_OP_MULTIPLY,
  RT_OP_DIVIDE,
  RT_OP_FLOOR_DIVIDE,
  RT_OP_MODULO,
  RT_OP_TRUNCATING_DIVIDE,
  RT_OP_TRUNCATING_MODULO,
  RT_OP_CDIV,
  RT_OP_POWER,
  RT_OP_SHIFT_LEFT,
  RT_OP_SHIFT_RIGHT,
  RT_OP_AND,
  RT_OP_OR,
  RT_OP_XOR,
  RT_OP_MIN,
  RT_OP_MAX,
  RT_OP_EQUAL,
  RT_OP_LESS,
  RT_OP_LESS_EQUAL,
  RT_OP_ALIGNED,   // `right` is a power of two
  RT_OP_ROUND_UP,  // to a multiple of such a power, and to at least 0
  RT_OP_ADD_TO_ADDRESS,
  RT_OP_SUBTRACT_FROM_ADDRESS,
  RT_OP_FLOAT_ADD,
  RT_OP_FLOAT_SUBTRACT,
  RT_OP_FLOAT_MULTIPLY,
  RT_OP_FLOAT_DIVIDE,
  RT_OP_FLOAT_FLOOR_DIVIDE,
  RT_OP_FLOAT_MODULO,
  RT_OP_FLOAT_MIN,
  RT_OP_FLOAT_MAX,
  RT_OP_FLOAT_EQUAL,
  RT_OP_FLOAT_LESS,
  RT_OP_FLOAT_LESS_EQUAL,
  RT_OP_COMPARE_MIXED,
  // These have one operand, which is given as both.
  RT_OP_ABS,
  RT_OP_NEXT_POW2,
  RT_OP_FROM_UNSIGNED,
  RT_OP_TO_INT,
  RT_OP_TO_FLOAT,
  RT_OP_TO_FP32,
  RT_OP_TO_FP16,
  RT_OP_TO_BF16,
} RtOperator;

typedef struct {
  uint32_t code;  // an RtOperator
  uint32_t left;
  uint32_t right;
} RtOperation;

// The slots start with the device's facts. The entry point's parameters follow, and then the
// results of the operations.
enum { RT_SLOT_SM_COUNT, RT_SLOT_SHARED_MEMORY, RT_SLOT_FIRST_PARAMETER };

typedef struct {
  uint64_t* values;
  uint8_t* faults;  // each is an RtFault
} RtSlots;

RT_INLINE uint64_t rt_to_fp32_bits(double value) {
  const float single = (float)value;
  uint32_t bits = 0;
  memcpy(&bits, &single, sizeof bits);
  return bits;
}

RT_INLINE uint64_t rt_operate_on_floats(RtFault* fault, uint32_t code, double a, double b) {
  switch (code) {
    case RT_OP_FLOAT_ADD: return rt_float_bits(a + b);
    case RT_OP_FLOAT_SUBTRACT: return rt_float_bits(a - b);
    case RT_OP_FLOAT_MULTIPLY: return rt_float_bits(a * b);
    case RT_OP_FLOAT_DIVIDE: return rt_float_bits(rt_float_divide(fault, a, b));
    case RT_OP_FLOAT_FLOOR_DIVIDE: return rt_float_bits(rt_float_floor_divide(fault, a, b));
    case RT_OP_FLOAT_MODULO: return rt_float_bits(rt_float_modulo(fault, a, b));
    case RT_OP_FLOAT_MIN: return rt_float_bits(rt_float_min(a, b));
    case RT_OP_FLOAT_MAX: return rt_float_bits(rt_float_max(a, b));
    case RT_OP_FLOAT_EQUAL: return a == b;
    case RT_OP_FLOAT_LESS: return a < b;
    case RT_OP_FLOAT_LESS_EQUAL: return a <= b;
    case RT_OP_TO_INT: return (uint64_t)rt_float_to_int(fault, a);
    case RT_OP_TO_FP32: return rt_to_fp32_bits(a);
    case RT_OP_TO_FP16: return rt_to_fp16(a);
    default: return rt_to_bf16(a);
  }
}

RT_HOT uint64_t rt_operate(RtFault* fault, uint32_t code, uint64_t left, uint64_t right) {
  const int64_t a = (int64_t)left;
  const int64_t b = (int64_t)right;
  switch (code) {
    case RT_OP_IF: return left != 0 ? right : 0;
    case RT_OP_ADD: return (uint64_t)rt_add(fault, a, b);
    case RT_OP_SUBTRACT: return (uint64_t)rt_subtract(fault, a, b);
    case RT_OP_MULTIPLY: return (uint64_t)rt_multiply(fault, a, b);
    case RT_OP_DIVIDE: return rt_float_bits(rt_divide(fault, a, b));
    case RT_OP_FLOOR_DIVIDE: return (uint64_t)rt_floor_divide(fault, a, b);
    case RT_OP_MODULO: return (uint64_t)rt_modulo(fault, a, b);
    case RT_OP_TRUNCATING_DIVIDE: return (uint64_t)rt_truncating_divide(fault, a, b);
    case RT_OP_TRUNCATING_MODULO: return (uint64_t)rt_truncating_modulo(fault, a, b);
    case RT_OP_CDIV: return (uint64_t)rt_cdiv(fault, a, b);
    case RT_OP_POWER: return (uint64_t)rt_power(fault, a, b);
    case RT_OP_SHIFT_LEFT: return (uint64_t)rt_shift_left(fault, a, b);
    case RT_OP_SHIFT_RIGHT: return (uint64_t)rt_shift_right(fault, a, b);
    case RT_OP_AND: return left & right;
    case RT_OP_OR: return left | right;
    case RT_OP_XOR: return left ^ right;
    case RT_OP_MIN: return (uint64_t)rt_min(a, b);
    case RT_OP_MAX: return (uint64_t)rt_max(a, b);
    case RT_OP_EQUAL: return a == b;
    case RT_OP_LESS: return a < b;
    case RT_OP_LESS_EQUAL: return a <= b;
    case RT_OP_ALIGNED: return (left & (right - 1)) == 0;
    case RT_OP_ADD_TO_ADDRESS: return left + right;
    case RT_OP_SUBTRACT_FROM_ADDRESS: return left - right;
    case RT_OP_ROUND_UP: return (uint64_t)rt_add(fault, rt_max(a, 0), b - 1) & (0 - right);
    case RT_OP_COMPARE_MIXED: return rt_float_bits(rt_compare_mixed(a, rt_float_from_bits(right)));
    case RT_OP_ABS: return (uint64_t)rt_abs(fault, a);
    case RT_OP_NEXT_POW2: return (uint64_t)rt_next_pow2(fault, a);
    case RT_OP_FROM_UNSIGNED: return (uint64_t)rt_from_unsigned(fault, left);
    case RT_OP_TO_FLOAT: return rt_float_bits((double)a);
    default:
      return rt_operate_on_floats(fault, code, rt_float_from_bits(left), rt_float_from_bits(right));
  }
}

// An operand's fault comes before the operation's own.
RT_COLD void rt_pass_on_faults(const RtOperation* operations, uint32_t count, uint32_t first_slot,
                               RtSlots slots) {
  for (uint32_t i = 0; i < count; ++i) {
    const RtOperation operation = operations[i];
    if (operation.code == RT_OP_CONSTANT) continue;
    const bool uses_right = operation.code != RT_OP_IF || slots.values[operation.left] != 0;
    if (slots.faults[operation.left] != RT_FAULT_NONE) {
      slots.faults[first_slot + i] = slots.faults[operation.left];
    } else if (uses_right && slots.faults[operation.right] != RT_FAULT_NONE) {
      slots.faults[first_slot + i] = slots.faults[operation.right];
    }
  }
}

// Puts the results into the slots from `first_slot` on. Those before it must have their values.
RT_APART void rt_evaluate(const RtOperation* operations, uint32_t count, uint32_t first_slot,
                          RtSlots slots) {
  bool has_fault = false;
  uint64_t* results = slots.values + first_slot;
  memset(slots.faults, RT_FAULT_NONE, (size_t)first_slot + count);
  for (uint32_t i = 0; i < count; ++i) {
    const RtOperation operation = operations[i];
    if (operation.code == RT_OP_CONSTANT) {
      results[i] = (uint64_t)operation.right << 32 | operation.left;
      continue;
    }
    RtFault fault = RT_FAULT_NONE;
    results[i] = rt_operate(&fault, operation.code, slots.values[operation.left],
                            slots.values[operation.right]);
    if (RT_UNLIKELY(fault != RT_FAULT_NONE)) {
      slots.faults[first_slot + i] = (uint8_t)fault;
      has_fault = true;
    }
  }
  if (RT_UNLIKELY(has_fault)) rt_pass_on_faults(operations, count, first_slot, slots);
}
