// Formats a call and its result as text, for `last_error` and PRECAST_LOG.
#pragma once

#include "devices.h"

typedef struct {
  char* text;  // RT_MESSAGE_BYTES long; what does not fit is cut
  size_t length;
} RtWriter;

RT_COLD RT_PRINTF(2) void rt_write(RtWriter* writer, const char* format, ...) {
  const size_t room = RT_MESSAGE_BYTES - writer->length;
  va_list values;
  va_start(values, format);
  const int wanted = vsnprintf(writer->text + writer->length, room, format, values);
  va_end(values);
  if (wanted > 0) writer->length += (size_t)wanted < room ? (size_t)wanted : room - 1;
}

RT_COLD const char* rt_status_text(int status) {
  switch (status) {
    case RT_OK: return "success";
    case RT_NO_DRIVER: return "no GPU driver";
    case RT_NO_CODE: return "no code for this device";
    case RT_NO_VARIANT: return "no variant accepts the call";
    case RT_INVALID_ARGUMENT: return "invalid argument";
    case RT_DISABLED: return "switched off";
    case RT_BAD_WEIGHTS: return "bad weights";
    default: break;
  }
  if (status < 0 || status > RT_LAST_DRIVER_STATUS) return "unknown status";
  const bool can_ask = RT_LOAD(&rt_driver_state) == RT_DRIVER_READY;
  const char* name = can_ask ? rt_driver_error_name(status) : NULL;
  return name != NULL ? name : "driver error";
}

RT_COLD void rt_write_argument(RtWriter* writer, const RtParameter* parameter,
                               const void* arguments) {
  // Every platform with a GPU driver is little-endian.
  uint64_t bits = 0;
  memcpy(&bits, (const char*)arguments + parameter->offset, parameter->bytes);
  const uint32_t unused_bits = 64 - 8 * parameter->bytes;
  float single = 0;
  memcpy(&single, &bits, sizeof single);
  rt_write(writer, "%s=", parameter->name);
  switch (parameter->kind) {
    case RT_POINTER: rt_write(writer, "0x%llx", (unsigned long long)bits); break;
    case RT_UNSIGNED: rt_write(writer, "%llu", (unsigned long long)bits); break;
    case RT_SIGNED:
      rt_write(writer, "%lld", (long long)(bits << unused_bits) >> unused_bits);
      break;
    default:
      rt_write(writer, "%g", unused_bits == 0 ? rt_float_from_bits(bits) : (double)single);
      break;
  }
}

// A long list of arguments is cut to leave room for the outcome. Pointers are left out first.
RT_COLD void rt_write_call(RtWriter* writer, const RtCall* call) {
  rt_write(writer, "%s(", call->entry != NULL ? call->entry->name : rt_library()->load_name);
  bool is_in_gap = false;
  for (uint32_t i = 0; call->entry != NULL && i < call->entry->parameter_count; ++i) {
    const RtParameter* parameter = &call->entry->parameters[i];
    const size_t room = (size_t)RT_MESSAGE_BYTES / 4 * (parameter->kind == RT_POINTER ? 2 : 3);
    const bool is_left_out = writer->length > room;
    if (is_left_out && !is_in_gap) rt_write(writer, ", ...");
    is_in_gap = is_left_out;
    if (is_left_out) continue;
    if (i > 0) rt_write(writer, ", ");
    rt_write_argument(writer, parameter, call->arguments);
  }
  rt_write(writer, "): ");
}

RT_COLD void rt_write_missing_target(RtWriter* writer, const RtCall* call) {
  rt_write(writer, "device %d is " RT_ARCHITECTURE_FORMAT ", and there is code for", call->device,
           (unsigned)rt_devices[call->device].architecture);
  for (uint32_t i = 0; i < rt_library()->target_count; ++i) {
    if (call->entry == NULL || (call->entry->targets >> i & 1U) != 0) {
      rt_write(writer, " %s", rt_library()->targets[i].name);
    }
  }
}

RT_COLD void rt_write_failure(RtWriter* writer, const RtCall* call, int status) {
  const RtProblem* problem = &call->problem;
  if (status > RT_LAST_DRIVER_STATUS) rt_write(writer, "%s: ", rt_status_text(status));
  if (problem->kind == RT_PROBLEM_DRIVER) {
    const char* name = rt_driver_error_name((int)problem->value);
    rt_write(writer, "%s failed with %s (%d)", problem->subject, name != NULL ? name : "an error",
             (int)problem->value);
    if (status == RT_NO_CODE) {
      rt_write(writer,
               "; update the driver, or build for this device with a compiler that it supports");
    }
  } else if (problem->kind == RT_PROBLEM_RANGE) {
    const bool is_low = problem->value < problem->lowest;
    rt_write(writer, "%s is %lld, and may be at %s %lld", problem->subject,
             (long long)problem->value, is_low ? "least" : "most",
             (long long)(is_low ? problem->lowest : problem->highest));
  } else if (problem->subject != NULL) {
    rt_write(writer, "%s", problem->subject);
    if (problem->complaint != NULL) rt_write(writer, " %s", problem->complaint);
  } else {
    rt_write_missing_target(writer, call);
  }
}

RT_COLD void rt_set_last_error(const RtCall* call, int status) {
  RtWriter writer = {rt_thread_message(), 0};
  if (writer.text == NULL) return;
  rt_write_call(&writer, call);
  rt_write_failure(&writer, call, status);
}

RT_COLD const char* rt_last_error(void) {
  const char* message = rt_thread_message();
  return message != NULL ? message : "no memory for an error message";
}

RT_COLD void rt_log_call(const RtCall* call, int status, bool falls_back) {
  char line[RT_MESSAGE_BYTES];
  RtWriter writer = {line, 0};
  rt_write_call(&writer, call);
  if (status != RT_OK) {
    if (falls_back) rt_write(&writer, "running the fallback: ");
    rt_write_failure(&writer, call, status);
  } else {
    rt_write(&writer, "variant %s for %s", call->variant, rt_library()->targets[call->target].name);
    if (call->has_missed_hint) rt_write(&writer, ", because %s is false", call->failed_condition);
  }
  (void)fprintf(stderr, "precast: %s\n", line);
}
