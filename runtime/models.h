// Opens a model: finds each weight that its methods use, and puts them all into one allocation.
// Some are first prepared by kernels, such as those that quantise them.
#pragma once

#include "uploads.h"

typedef struct {
  const char* open_name;
  const RtWeight* weights;
  size_t weight_count;
  uint64_t bytes;
  int64_t job_count;
  uint64_t staging_bytes;
  int (*prepare)(RtCall* call, const void* model, uint64_t staging, int64_t job);
} RtModelTable;

typedef struct {
  const RtModelTable* table;
  uint64_t address;
  void* context;
  int device;
} RtModel;

// The header's `NAME_rt_weight`.
typedef struct {
  const char* name;
  const void* data;
  const char* type;
  const int64_t* shape;
  size_t rank;
} RtGivenWeight;

RT_HOT uintptr_t rt_weights_of(const void* model) {
  return model != NULL ? (uintptr_t)((const RtModel*)model)->address : 0;
}

RT_HOT int rt_check_model(RtCall* call, const void* erased, const RtModelTable* table) {
  const RtModel* model = (const RtModel*)erased;
  if (RT_UNLIKELY(model == NULL || model->table != table))
    return rt_fail(call, RT_INVALID_ARGUMENT, "the model is not from", table->open_name);
  if (RT_UNLIKELY(model->device != call->device))
    return rt_fail(call, RT_INVALID_ARGUMENT, "the model", "is not on the stream's device");
  return RT_OK;
}

RT_COLD void rt_write_shape(RtWriter* writer, const uint64_t* shape, uint64_t rank) {
  rt_write(writer, "[");
  for (uint64_t axis = 0; axis < rank && axis < RT_MOST_RANK; ++axis)
    rt_write(writer, "%s%llu", axis > 0 ? ", " : "", (unsigned long long)shape[axis]);
  rt_write(writer, rank > RT_MOST_RANK ? ", ...]" : "]");
}

RT_COLD bool rt_check_weight(RtTensorList* list, const RtWeight* weight, bool can_cast) {
  const RtStoredTensor* tensor = rt_find_weight(list, weight);
  if (tensor == NULL) return rt_blame(list, "there is no tensor `%s`", weight->names[0]);
  if (tensor->rank != weight->rank ||
      memcmp(tensor->shape, weight->shape, sizeof weight->shape) != 0) {
    char shapes[RT_MESSAGE_BYTES];
    RtWriter writer = {shapes, 0};
    rt_write_shape(&writer, tensor->shape, tensor->rank);
    rt_write(&writer, ", and the model needs ");
    rt_write_shape(&writer, weight->shape, weight->rank);
    return rt_blame(list, "`%s` has the shape %.500s", tensor->name, shapes);
  }
  const bool are_floats = rt_float_type(tensor->type) != RT_NOT_A_FLOAT &&
                          rt_float_type(weight->type) != RT_NOT_A_FLOAT;
  return strcmp(tensor->type, weight->type) == 0 || (can_cast && are_floats) ||
         rt_blame(list, "`%s` is %s, and the model needs %s", tensor->name, tensor->type,
                  weight->type);
}

// `buffer` has room for two pieces. Tensors on the device are equal only if they share memory.
RT_COLD bool rt_are_equal(RtCheckpoint* checkpoint, const RtStoredTensor* a,
                          const RtStoredTensor* b, unsigned char* buffer) {
  if (strcmp(a->type, b->type) != 0 || a->elements != b->elements) return false;
  if (checkpoint->shards.count == 0) return a->begin == b->begin;
  for (uint64_t done = 0; done < a->end - a->begin; done += RT_PIECE_BYTES) {
    const size_t count = (size_t)rt_min((int64_t)(a->end - a->begin - done), RT_PIECE_BYTES);
    if (!rt_read_tensor(checkpoint, a, done, buffer, count) ||
        !rt_read_tensor(checkpoint, b, done, buffer + RT_PIECE_BYTES, count) ||
        memcmp(buffer, buffer + RT_PIECE_BYTES, count) != 0) {
      return false;
    }
  }
  return true;
}

// A checkpoint that has different values under the names of one weight is of another model.
RT_COLD bool rt_check_ties(RtCheckpoint* checkpoint, const RtWeight* weight,
                           unsigned char* buffer) {
  RtTensorList* list = &checkpoint->list;
  const RtStoredTensor* first = rt_find_weight(list, weight);
  for (const char* const* name = weight->names; *name != NULL; ++name) {
    const RtStoredTensor* other = rt_find_tensor(list, *name);
    *list->cause = '\0';
    if (other == NULL || other == first || rt_are_equal(checkpoint, first, other, buffer)) continue;
    return *list->cause == '\0' && rt_blame(list, "`%s` and `%s` differ, and the model ties them",
                                            first->name, other->name);
  }
  return true;
}

RT_COLD int rt_copy_weight(RtCall* call, const RtTensorList* list, const RtWeight* weight,
                           uint64_t address) {
  const RtStoredTensor* tensor = rt_find_weight(list, weight);
  const uint64_t bytes = tensor->elements * (rt_bits_of_type(weight->type) / 8);
  return rt_copy(call, address, tensor->begin, (int64_t)bytes);
}

// With no `uploaders`, the tensors are on the device.
RT_COLD int rt_place_weights(RtCall* call, RtCheckpoint* checkpoint, const RtModelTable* table,
                             int64_t job, uint64_t base, RtUploader* uploaders) {
  const RtPlacement placement = {table->weights, table->weight_count, job, base};
  if (uploaders != NULL) return rt_upload_weights(call, checkpoint, uploaders, placement);
  for (size_t i = 0; i < table->weight_count; ++i) {
    const RtWeight* weight = &table->weights[i];
    if (weight->job == job)
      RT_TRY(rt_copy_weight(call, &checkpoint->list, weight, base + weight->offset));
  }
  return RT_OK;
}

// The jobs share one staging buffer. The stream's order keeps them apart.
RT_COLD int rt_prepare_weights(RtCall* call, RtCheckpoint* checkpoint, const RtModel* model,
                               RtUploader* uploaders) {
  const RtModelTable* table = model->table;
  uint64_t staging = 0;
  if (table->job_count == 0) return RT_OK;
  RT_TRY(rt_driver_allocate_lasting(call, (size_t)table->staging_bytes, &staging));
  int status = RT_OK;
  for (int64_t job = 1; job <= table->job_count && status == RT_OK; ++job) {
    status = rt_place_weights(call, checkpoint, table, job, staging, uploaders);
    if (status != RT_OK) break;
    RtCall own;
    rt_start(&own, call->stream);
    own.lent = rt_lent(NULL, 0);
    status = table->prepare(&own, model, staging, job);
    if (status != RT_OK) rt_fail(call, status, "a kernel that prepares its weights", "did not run");
  }
  if (status == RT_OK) status = rt_driver_synchronize(call);
  rt_driver_free_lasting(staging);
  return status;
}

RT_COLD int rt_fill_model(RtCall* call, RtCheckpoint* checkpoint, RtModel* model,
                          unsigned char* buffer) {
  const RtModelTable* table = model->table;
  const bool is_on_disk = checkpoint->shards.count > 0;
  for (size_t i = 0; i < table->weight_count; ++i) {
    const RtWeight* weight = &table->weights[i];
    if (!rt_check_weight(&checkpoint->list, weight, is_on_disk) ||
        !rt_check_ties(checkpoint, weight, buffer)) {
      return RT_BAD_WEIGHTS;
    }
  }
  RT_TRY(rt_find_target(call, UINT32_MAX));
  if (!rt_can_upload())
    return rt_fail(call, RT_NO_DRIVER, "a function that opens a model", "is not in the driver");
  RT_TRY(rt_driver_enter(call));
  model->context = call->context;
  model->device = call->device;
  RT_TRY(rt_driver_allocate_lasting(call, (size_t)table->bytes, &model->address));
  RtUploader* uploaders = NULL;
  if (is_on_disk) RT_TRY(rt_make_uploaders(call, checkpoint, &uploaders));
  int status = rt_place_weights(call, checkpoint, table, 0, model->address, uploaders);
  if (status == RT_OK) status = rt_prepare_weights(call, checkpoint, model, uploaders);
  if (status == RT_OK) status = rt_driver_synchronize(call);
  rt_free_uploaders(uploaders);
  return status;
}

RT_COLD void rt_close_model(RtModel* model) {
  if (model == NULL) return;
  RtCall call;
  rt_start(&call, NULL);
  call.context = model->context;
  call.device = model->device;
  if (model->address != 0 && rt_driver_enter(&call) == RT_OK)
    rt_driver_free_lasting(model->address);
  rt_driver_leave(&call);
  free(model);
}

RT_COLD bool rt_list_given(RtTensorList* list, const RtGivenWeight* given, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const RtGivenWeight* each = &given[i];
    if (each->name == NULL || each->type == NULL || (each->shape == NULL && each->rank > 0))
      return rt_blame(list, "tensor %llu has no name, type or shape", (unsigned long long)i);
    RtStoredTensor* tensor = rt_add_tensor(list);
    if (tensor == NULL) return rt_blame(list, "there is no memory for their list");
    tensor->name = each->name;
    tensor->type = each->type;
    tensor->begin = (uintptr_t)each->data;
    tensor->elements = 1;
    for (size_t axis = 0; axis < each->rank; ++axis)
      rt_add_size(tensor, (uint64_t)each->shape[axis]);
    if (each->data == NULL && tensor->elements > 0)
      return rt_blame(list, "`%s` has no memory", each->name);
  }
  return rt_sort_by_name(list);
}

RT_COLD void rt_report_open(const RtCall* call, int status, const RtModelTable* table,
                            const RtCheckpoint* checkpoint) {
  RtWriter writer = {rt_thread_message(), 0};
  if (writer.text == NULL) return;
  rt_write(&writer, "%s: ", table->open_name);
  if (status != RT_BAD_WEIGHTS) {
    rt_write_failure(&writer, call, status);
    return;
  }
  rt_write(&writer, "%s: %.900s%s%s", rt_status_text(status), checkpoint->path,
           *checkpoint->path != '\0' ? ": " : "", checkpoint->list.cause);
}

// The weights are in the files at `path`, or else they are the `count` that are `given`.
RT_COLD int rt_open_model(const RtModelTable* table, void* stream, const char* path,
                          const RtGivenWeight* given, size_t count, RtModel** result) {
  RtCall call;
  rt_start(&call, stream);
  RtCheckpoint* checkpoint = (RtCheckpoint*)calloc(1, sizeof(RtCheckpoint));
  RtModel* model = (RtModel*)calloc(1, sizeof(RtModel));
  unsigned char* buffer = (unsigned char*)malloc((size_t)2 * RT_PIECE_BYTES);
  int status = rt_check_switch(&call);
  if (status == RT_OK && (result == NULL || (path == NULL && given == NULL)))
    status = rt_fail(&call, RT_INVALID_ARGUMENT, "`weights` or `model`", "is NULL");
  if (status == RT_OK && (checkpoint == NULL || model == NULL || buffer == NULL))
    status = rt_out_of_host_memory(&call);
  if (status == RT_OK) {
    model->table = table;
    const bool is_listed = path != NULL ? rt_list_checkpoint(checkpoint, path)
                                        : rt_list_given(&checkpoint->list, given, count);
    status = is_listed ? rt_fill_model(&call, checkpoint, model, buffer) : (int)RT_BAD_WEIGHTS;
  }
  rt_driver_leave(&call);
  if (status != RT_OK) {
    rt_report_open(&call, status, table, checkpoint);
    rt_close_model(model);
  }
  free(buffer);
  if (checkpoint != NULL) rt_free_checkpoint(checkpoint);
  if (result != NULL) *result = status == RT_OK ? model : NULL;
  return status;
}
