// Evaluates a table of formulas for one call, and uses it for guards, sizes and overlap checks.
#pragma once

#include "branches.h"
#include "operations.h"
#include "runtime.h"
#include "scratch.h"

// For a function that only passes its parameters on. With thousands of them, optimising it would
// take minutes.
#if defined(__clang__)
#define RT_NOT_OPTIMISED __attribute__((optnone))
#elif defined(__GNUC__) && !defined(PRECAST_STANDARD_CXX)
#define RT_NOT_OPTIMISED __attribute__((optimize("O0")))
#else
#define RT_NOT_OPTIMISED
#endif

typedef struct {
  const RtOperation* operations;
  uint32_t operation_count;
  bool reads_device;  // a workspace query has no device
} RtFormulas;

// The evaluated formulas of a call.
typedef struct {
  RtSlots slots;
  void* spare;  // as many bytes as were asked for, aligned for a pointer or a uint64_t
  RtScratch scratch;
} RtFrame;

// Every platform with a GPU driver is little-endian.
RT_INLINE uint64_t rt_read_parameter(const RtParameter* parameter, const void* arguments) {
  const unsigned char* place = (const unsigned char*)arguments + parameter->offset;
  uint64_t bits = 0;
  if (parameter->bytes == sizeof bits) {
    memcpy(&bits, place, sizeof bits);
    return bits;
  }
  if (parameter->kind == RT_FLOAT) {
    float single = 0;
    memcpy(&single, place, sizeof single);
    return rt_float_bits((double)single);
  }
  for (uint32_t i = 0; i < parameter->bytes; ++i) bits |= (uint64_t)place[i] << 8 * i;
  const uint32_t unused_bits = 64 - 8 * parameter->bytes;
  return parameter->kind == RT_SIGNED ? (uint64_t)((int64_t)(bits << unused_bits) >> unused_bits)
                                      : bits;
}

// `more_slots` follow those of the formulas, and have no faults. If this succeeds, the caller must
// give `frame->scratch` back.
RT_APART int rt_open_frame(RtCall* call, const RtFormulas* formulas, size_t more_slots,
                           size_t spare_bytes, RtFrame* frame) {
  enum { OUT_OF_MEMORY = 2 };  // in CUDA and in HIP
  const RtEntry* entry = call->entry;
  const uint32_t first_slot = RT_SLOT_FIRST_PARAMETER + entry->parameter_count;
  const size_t count = (size_t)first_slot + formulas->operation_count;
  uint64_t* values = (uint64_t*)rt_take_scratch(
      (count + more_slots) * sizeof(uint64_t) + spare_bytes + count, &frame->scratch);
  if (RT_UNLIKELY(values == NULL)) {
    rt_give_scratch_back(&frame->scratch);
    return rt_fail(call, OUT_OF_MEMORY, "the host", "has no memory for the values of this call");
  }
  frame->slots.values = values;
  frame->spare = values + count + more_slots;
  frame->slots.faults = (uint8_t*)frame->spare + spare_bytes;
  if (formulas->reads_device) {
    values[RT_SLOT_SM_COUNT] = (uint64_t)call->sm_count;
    values[RT_SLOT_SHARED_MEMORY] = (uint64_t)call->shared_memory;
  }
  for (uint32_t i = 0; i < entry->parameter_count; ++i) {
    values[RT_SLOT_FIRST_PARAMETER + i] = rt_read_parameter(&entry->parameters[i], call->arguments);
  }
  rt_evaluate(formulas->operations, formulas->operation_count, first_slot, frame->slots);
  return RT_OK;
}

// Returns the slot's value and records its fault in the call, as written-out code does.
RT_INLINE int64_t rt_use_slot(RtCall* call, RtSlots slots, uint32_t slot) {
  if (RT_UNLIKELY(slots.faults[slot] != RT_FAULT_NONE)) {
    rt_raise(&call->fault, (RtFault)slots.faults[slot]);
  }
  return (int64_t)slots.values[slot];
}

typedef struct {
  uint32_t slot;
  const char* text;
} RtCondition;

// Tests the conditions in order, up to the first that is false.
RT_APART int rt_test_all(RtCall* call, const RtFormulas* formulas, const RtCondition* conditions,
                         uint32_t count, bool* all_hold) {
  RtFrame frame;
  RT_TRY(rt_open_frame(call, formulas, 0, 0, &frame));
  int status = RT_OK;
  bool holds = true;
  for (uint32_t i = 0; i < count && holds && status == RT_OK; ++i) {
    const RtCondition* condition = &conditions[i];
    holds = rt_holds(call, rt_use_slot(call, frame.slots, condition->slot) != 0, condition->text);
    status = rt_check_fault(call, condition->text);
  }
  *all_hold = holds;
  rt_give_scratch_back(&frame.scratch);
  return status;
}

// For a workspace query.
RT_APART int rt_give_size_in_slot(RtCall* call, const RtFormulas* formulas, uint32_t slot,
                                  size_t* bytes) {
  RtFrame frame;
  RT_TRY(rt_open_frame(call, formulas, 0, 0, &frame));
  const int64_t needed_bytes = rt_use_slot(call, frame.slots, slot);
  rt_give_scratch_back(&frame.scratch);
  return rt_give_size(call, needed_bytes, bytes);
}

// An RtSpan whose start and size are slot numbers.
typedef struct {
  uint32_t start;
  uint32_t bytes;
  bool is_written;
} RtSpanRow;

// Clears `may_branch` unless it is certain that the tensors do not overlap.
RT_COLD int rt_check_spans(RtCall* call, const RtFormulas* formulas, const RtSpanRow* rows,
                           uint32_t count) {
  RtFrame frame;
  RT_TRY(rt_open_frame(call, formulas, 0, count * sizeof(RtSpan), &frame));
  RtSpan* spans = (RtSpan*)frame.spare;
  for (uint32_t i = 0; i < count; ++i) {
    spans[i].start = frame.slots.values[rows[i].start];
    spans[i].bytes = rt_use_slot(call, frame.slots, rows[i].bytes);
    spans[i].is_written = rows[i].is_written;
  }
  call->may_branch = call->fault == RT_FAULT_NONE && rt_are_apart(spans, count);
  call->fault = RT_FAULT_NONE;
  rt_give_scratch_back(&frame.scratch);
  return RT_OK;
}
