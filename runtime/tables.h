// The tables that describe a library to the runtime, and the state of one call.
#pragma once

#include "arithmetic.h"
#include "status.h"
#include "system.h"

enum { RT_MAX_DEVICES = 64 };

#define RT_TRY(operation)                                    \
  do {                                                       \
    const int tried_status = (operation);                    \
    if (RT_UNLIKELY(tried_status != 0)) return tried_status; \
  } while (0)

// Which chips run a target's code.
typedef enum {
  RT_THIS_CHIP,        // sm_90a, gfx942
  RT_THIS_GENERATION,  // sm_80: the same major version, and no lower a minor one
  RT_ALL_LATER_CHIPS,  // compute_80: PTX, which the driver compiles
} RtReach;

typedef struct {
  const char* name;
  int architecture;  // 90 for sm_90a, 0x942 for gfx942
  RtReach reach;
} RtTarget;

enum { RT_COOPERATIVE = 1, RT_DEPENDENT_LAUNCH = 2, RT_CLUSTERED = 4 };

typedef struct {
  const unsigned char* image;
  const char* function;
  uint32_t target;
  uint32_t block[3];
  uint32_t cluster[3];
  uint32_t shared_bytes;
  uint32_t flags;
} RtKernel;

// A kernel on one device. `function` is stored last, so a thread that sees it also sees the rest.
typedef struct {
  void* module;
  void* function;  // for any context
  // With `function`, the driver looks up the context's own handle, which costs 1% of a launch. So
  // the handle of the first context, which is usually the only context, is kept here.
  void* function_in_context;
  uint64_t context_id;
} RtLoadedKernel;

typedef enum { RT_POINTER, RT_SIGNED, RT_UNSIGNED, RT_FLOAT } RtValueKind;

// Where a C parameter lies in an entry point's argument struct, so that messages can print it.
typedef struct {
  const char* name;
  RtValueKind kind;
  uint32_t bytes;
  uint32_t offset;
} RtParameter;

typedef struct {
  const char* name;
  const RtParameter* parameters;
  uint32_t parameter_count;
  uint32_t targets;  // a bit for each target that it has code for
} RtEntry;

typedef void (*RtAnyFunction)(void);

typedef struct {
  RtAnyFunction function;
  void* user;
} RtFallback;

enum { RT_SWITCH_UNREAD, RT_SWITCH_ON, RT_SWITCH_OFF };

typedef struct {
  int switched;
  uint32_t fallback_version;  // odd while `fallback` is being written
  RtFallback fallback;
  // Written by calls, so kept off the cache line that every call reads.
  RT_ALIGNED(64) uint64_t fallback_counts[RT_DISABLED - RT_NO_DRIVER + 1];
  uint64_t hint_misses;
  const char* last_missed_hint;
} RtEntryState;

typedef struct {
  const char* load_name;
  bool is_built_off;        // it has no kernels, so only fallbacks run
  const RtTarget* targets;  // the most specific first
  uint32_t target_count;
  const RtKernel* kernels;
  uint32_t kernel_count;
  RtLoadedKernel* loaded;  // RT_MAX_DEVICES rows of `kernel_count`
  const RtEntry* entries;
  uint32_t entry_count;
  RtEntryState* states;
} RtLibrary;

// The file that includes the runtime defines this: a generated library, or `precast tune`. In a
// library it is inlined, so the compiler replaces each read of the tables with a constant.
RT_HOT const RtLibrary* rt_library(void);

typedef struct {
  int architecture;
  int shared_bytes;  // the most that a block can opt in to
  uint32_t targets;  // a bit for each target that runs on it
  int is_known;      // stored last, after the other members
} RtDevice;

typedef enum { RT_PROBLEM_TEXT, RT_PROBLEM_DRIVER, RT_PROBLEM_RANGE } RtProblemKind;

// Why a call failed. The message is formatted from this only when it is needed.
typedef struct {
  RtProblemKind kind;
  const char* subject;
  const char* complaint;
  int64_t value;
  int64_t lowest;
  int64_t highest;
} RtProblem;

// The workspace that a function borrows from its caller.
typedef struct {
  uint64_t address;
  int64_t bytes;
  int64_t needed_bytes;  // once a variant has been chosen
} RtLent;

typedef struct {
  const RtEntry* entry;  // NULL in library-wide calls
  RtEntryState* state;
  const void* arguments;
  void* stream;
  bool is_query;    // return the call's status, but enqueue nothing
  bool may_branch;  // while a bound call is being captured

  void* context;
  unsigned long long context_id;
  int device;
  uint32_t target;
  int64_t sm_count;
  int64_t shared_memory;
  bool has_switched_context;
  int previous_device;
  uint64_t workspace;  // stream-ordered memory that this call took
  RtLent lent;

  RtFault fault;
  const char* failed_condition;
  const char* variant;
  bool has_missed_hint;
  RtProblem problem;
} RtCall;

typedef struct {
  uint32_t blocks[3];
  bool is_empty;
} RtGrid;

RT_COLD int rt_fail(RtCall* call, int status, const char* subject, const char* complaint) {
  call->problem.kind = RT_PROBLEM_TEXT;
  call->problem.subject = subject;
  call->problem.complaint = complaint;
  return status;
}

RT_COLD int rt_fail_in_driver(RtCall* call, const char* function, int code) {
  call->problem.kind = RT_PROBLEM_DRIVER;
  call->problem.subject = function;
  call->problem.value = code;
  return code > 0 && code < RT_LAST_DRIVER_STATUS ? code : RT_LAST_DRIVER_STATUS;
}

RT_INLINE int rt_check_driver(RtCall* call, const char* function, int code) {
  return RT_UNLIKELY(code != 0) ? rt_fail_in_driver(call, function, code) : RT_OK;
}

// Calls a function of a driver table, and returns from the caller if it fails.
#define RT_DRIVER(table, function, ...) \
  RT_TRY(rt_check_driver(call, #function, (table).function(__VA_ARGS__)))
