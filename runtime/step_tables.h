// Runs a long list of steps from tables. It makes the checks and the driver calls that written-out
// code makes, in the same order: all checks, then loading, the workspace, tensor maps and the
// steps.
#pragma once

#include "formulas.h"

typedef struct {
  uint32_t slot;
  uint32_t grid;  // 0 to check always, or a grid's index plus 1 to check if it is not empty
  int64_t lowest;
  int64_t highest;
  bool wants_multiple_of_16;  // instead of a range
  const char* subject;
} RtCheckRow;

// A kernel and its grid. Launches with the same kernel and grid share a row.
typedef struct {
  uint32_t kernel;  // in the variant's list of kernels
  uint32_t sizes[3];
  const char* subjects[3];
} RtGridRow;

// An RtTensorLayout, with slots for its shape and strides.
typedef struct {
  uint32_t slot;  // the first of those that receive the map
  uint32_t grid;
  uint32_t base;
  int data_type;
  int swizzle;
  int fill;
  uint32_t rank;
  uint32_t box[5];
  uint32_t shape[5];
  uint32_t strides[5];
} RtTensorMapRow;

typedef enum { RT_STEP_LAUNCH, RT_STEP_FILL, RT_STEP_COPY, RT_STEP_CALL } RtStepKind;

// Runs a callback or another entry point. A query only checks that it can run.
typedef int (*RtCallee)(RtCall* call, void** operands, bool is_query);

typedef struct {
  uint32_t kind;  // an RtStepKind
  uint32_t size;  // a launch's grid, a call's callee, or the slot of a fill's or a copy's size
  // Where its slots start in `arguments`. A fill has its address, the bytes of an element and the
  // pattern. A copy has its destination and its source.
  uint32_t first_argument;
} RtStepRow;

typedef struct {
  RtFormulas formulas;
  uint32_t more_slots;  // first for `offsets`, and then for tensor maps
  const RtCheckRow* checks;
  uint32_t checks_before_grids;
  uint32_t checks_before_workspace;
  uint32_t check_count;
  const RtGridRow* grids;
  uint32_t grid_count;
  uint32_t workspace_bytes;  // a slot
  bool checks_lent_workspace;
  const uint32_t* offsets;  // slots with offsets into the workspace, which become addresses
  uint32_t offset_count;
  const RtTensorMapRow* tensor_maps;
  uint32_t tensor_map_count;
  const uint32_t* arguments;
  uint32_t argument_count;
  const RtStepRow* steps;
  uint32_t step_count;
  // For each step, how many steps it waits for, and then those. NULL if the steps have no branches.
  const uint32_t* parents;
  const RtCallee* callees;  // NULL if no step is a call. A table with calls has no branches
} RtStepTable;

typedef struct {
  RtGrid grid;
  uint32_t kernel;  // in the library
} RtPreparedGrid;

// One call of a table.
typedef struct {
  const RtStepTable* table;
  RtSlots slots;
  void** arguments;  // the address of the slot of each of the table's arguments
  void** nodes;      // room for two for each step, if the call may branch
  RtPreparedGrid* grids;
} RtTableCall;

RT_INLINE int rt_make_checks(RtCall* call, const RtTableCall* run, uint32_t first, uint32_t end) {
  for (uint32_t i = first; i < end; ++i) {
    const RtCheckRow* check = &run->table->checks[i];
    if (check->grid != 0 && run->grids[check->grid - 1].grid.is_empty) continue;
    const int64_t value = rt_use_slot(call, run->slots, check->slot);
    RT_TRY(check->wants_multiple_of_16
               ? rt_check_multiple_of_16(call, (uint64_t)value, check->subject)
               : rt_check_range(call, value, check->lowest, check->highest, check->subject));
  }
  return RT_OK;
}

RT_INLINE int rt_check_table(RtCall* call, const RtTableCall* run, const uint32_t* kernels) {
  const RtStepTable* table = run->table;
  const uint64_t* values = run->slots.values;
  RT_TRY(rt_make_checks(call, run, 0, table->checks_before_grids));
  for (uint32_t i = 0; i < table->grid_count; ++i) {
    const RtGridRow* row = &table->grids[i];
    const int64_t sizes[3] = {(int64_t)values[row->sizes[0]], (int64_t)values[row->sizes[1]],
                              (int64_t)values[row->sizes[2]]};
    run->grids[i].kernel = kernels[row->kernel];
    RT_TRY(rt_make_grid(call, kernels[row->kernel], sizes, row->subjects, &run->grids[i].grid));
  }
  RT_TRY(rt_make_checks(call, run, table->checks_before_grids, table->checks_before_workspace));
  call->lent.needed_bytes = (int64_t)values[table->workspace_bytes];
  if (table->checks_lent_workspace) RT_TRY(rt_check_lent_workspace(call, call->lent.needed_bytes));
  return rt_make_checks(call, run, table->checks_before_workspace, table->check_count);
}

#ifndef RT_USE_HIP
RT_INLINE int rt_encode_row(RtCall* call, const RtTensorMapRow* row, uint64_t* values) {
  RtTensorLayout layout;
  layout.data_type = row->data_type;
  layout.swizzle = row->swizzle;
  layout.fill = row->fill;
  layout.rank = row->rank;
  for (uint32_t axis = 0; axis < row->rank; ++axis) {
    layout.box[axis] = row->box[axis];
    layout.shape[axis] = values[row->shape[axis]];
    layout.strides[axis] = values[row->strides[axis]];
  }
  void* map = &values[row->slot];
  return rt_encode_tensor_map(call, (RtTensorMap*)map, values[row->base], &layout);
}
#endif

RT_HOT void rt_place_arguments(const RtCall* call, const RtTableCall* run, uint64_t workspace) {
  const RtStepTable* table = run->table;
  uint64_t* values = run->slots.values;
  uint64_t* addresses = values + RT_SLOT_FIRST_PARAMETER + call->entry->parameter_count +
                        table->formulas.operation_count;
  for (uint32_t i = 0; i < table->offset_count; ++i) {
    addresses[i] = workspace + values[table->offsets[i]];
  }
  // A kernel reads as many bytes of a slot as its parameter has, and those are the low ones.
  for (uint32_t i = 0; i < table->argument_count; ++i) {
    run->arguments[i] = &values[table->arguments[i]];
  }
}

// The callees are asked before the workspace is taken. They see aligned addresses in its place.
RT_APART int rt_query_callees(RtCall* call, const RtTableCall* run) {
  rt_place_arguments(call, run, RT_WORKSPACE_ALIGNMENT);
  for (uint32_t i = 0; i < run->table->step_count; ++i) {
    const RtStepRow* step = &run->table->steps[i];
    if (step->kind == RT_STEP_CALL)
      RT_TRY(run->table->callees[step->size](call, run->arguments + step->first_argument, true));
  }
  return RT_OK;
}

RT_INLINE int rt_prepare_table(RtCall* call, const RtTableCall* run) {
  const RtStepTable* table = run->table;
  for (uint32_t i = 0; i < table->grid_count; ++i) {
    if (!run->grids[i].grid.is_empty) RT_TRY(rt_load_kernel(call, run->grids[i].kernel));
  }
  uint64_t workspace = table->checks_lent_workspace ? call->lent.address : 0;
  if (workspace == 0) RT_TRY(rt_take_workspace(call, call->lent.needed_bytes, &workspace));
  rt_place_arguments(call, run, workspace);
#ifndef RT_USE_HIP
  for (uint32_t i = 0; i < table->tensor_map_count; ++i) {
    const RtTensorMapRow* row = &table->tensor_maps[i];
    if (!run->grids[row->grid].grid.is_empty) RT_TRY(rt_encode_row(call, row, run->slots.values));
  }
#endif
  return RT_OK;
}

RT_HOT bool rt_is_empty_step(const RtTableCall* run, const RtStepRow* step) {
  return step->kind == RT_STEP_LAUNCH ? run->grids[step->size].grid.is_empty
                                      : run->slots.values[step->size] == 0;
}

RT_APART int rt_enqueue_other_step(RtCall* call, const RtTableCall* run, const RtStepRow* step) {
  if (step->kind == RT_STEP_CALL)
    return run->table->callees[step->size](call, run->arguments + step->first_argument, false);
  const uint64_t* values = run->slots.values;
  const uint32_t* slots = &run->table->arguments[step->first_argument];
  const int64_t size = (int64_t)values[step->size];
  if (step->kind == RT_STEP_COPY) return rt_copy(call, values[slots[0]], values[slots[1]], size);
  return rt_fill(call, values[slots[0]], size, (uint32_t)values[slots[1]],
                 (uint32_t)values[slots[2]]);
}

RT_HOT int rt_enqueue_step(RtCall* call, const RtTableCall* run, const RtStepRow* step) {
  if (step->kind != RT_STEP_LAUNCH) return rt_enqueue_other_step(call, run, step);
  const RtPreparedGrid* prepared = &run->grids[step->size];
  if (RT_UNLIKELY(prepared->grid.is_empty)) return RT_OK;
  return rt_launch(call, prepared->kernel, &prepared->grid, run->arguments + step->first_argument);
}

// An empty step adds no graph node that others could wait for, so then the call does not branch.
RT_COLD bool rt_has_empty_step(const RtTableCall* run) {
  for (uint32_t i = 0; i < run->table->step_count; ++i) {
    if (rt_is_empty_step(run, &run->table->steps[i])) return true;
  }
  return false;
}

RT_COLD int rt_capture_branches(RtCall* call, const RtTableCall* run) {
  const RtStepTable* table = run->table;
  const uint32_t* next = table->parents;
  void** parents = run->nodes + table->step_count;
  for (uint32_t i = 0; i < table->step_count; ++i) {
    const uint32_t count = *next++;
    const bool follows_last_step = i == 0 || (count == 1 && *next == i - 1);
    for (uint32_t parent = 0; parent < count; ++parent) parents[parent] = run->nodes[*next++];
    if (!follows_last_step) RT_TRY(rt_follow(call, parents, count));
    RT_TRY(rt_enqueue_step(call, run, &table->steps[i]));
    RT_TRY(rt_last_node(call, &run->nodes[i]));
  }
  return RT_OK;
}

RT_INLINE int rt_check_and_enqueue(RtCall* call, const RtTableCall* run, const uint32_t* kernels) {
  RT_TRY(rt_check_table(call, run, kernels));
  if (run->table->callees != NULL) RT_TRY(rt_query_callees(call, run));
  if (call->is_query) return RT_OK;
  RT_TRY(rt_prepare_table(call, run));
  if (run->nodes != NULL && !rt_has_empty_step(run)) return rt_capture_branches(call, run);
  const RtStepRow* end = run->table->steps + run->table->step_count;
  for (const RtStepRow* step = run->table->steps; step != end; ++step) {
    RT_TRY(rt_enqueue_step(call, run, step));
  }
  return RT_OK;
}

// Variants that differ only in their kernels share a table, and each gives its own `kernels`.
RT_APART int rt_run_table(RtCall* call, const RtStepTable* table, const uint32_t* kernels) {
  const size_t node_count =
      call->may_branch && table->parents != NULL ? (size_t)2 * table->step_count : 0;
  const size_t pointer_count = table->argument_count + node_count;
  RtFrame frame;
  RT_TRY(rt_open_frame(call, &table->formulas, table->more_slots,
                       pointer_count * sizeof(void*) + table->grid_count * sizeof(RtPreparedGrid),
                       &frame));
  void** pointers = (void**)frame.spare;
  void* grids = (char*)frame.spare + pointer_count * sizeof(void*);
  const RtTableCall run = {table, frame.slots, pointers,
                           node_count > 0 ? pointers + table->argument_count : NULL,
                           (RtPreparedGrid*)grids};
  const int status = rt_check_and_enqueue(call, &run, kernels);
  rt_give_scratch_back(&frame.scratch);
  return status;
}
