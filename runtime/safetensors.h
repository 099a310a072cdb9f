// Reads and checks the header of a safetensors file: a size in eight bytes, and then JSON that
// gives each tensor's type, shape and range of bytes. It touches no file, so that it can be fuzzed.
#pragma once

#include "json.h"

enum { RT_MOST_HEADER_BYTES = 100000000, RT_MOST_RANK = 8, RT_CAUSE_BYTES = 1024 };

typedef struct {
  const char* name;
  const char* type;  // as the format spells it: "BF16"
  uint64_t rank;
  uint64_t shape[RT_MOST_RANK];  // only the first sizes, if it has more
  uint64_t elements;
  uint64_t begin;  // in its file, or on the device
  uint64_t end;
  size_t file;
} RtStoredTensor;

typedef struct {
  RtStoredTensor* tensors;  // their strings point into the headers
  size_t count;
  size_t capacity;
  char cause[RT_CAUSE_BYTES];  // of the last failure
} RtTensorList;

// NOLINTNEXTLINE(cert-dcl50-cpp): the runtime is also compiled as C
RT_COLD RT_PRINTF(2) bool rt_blame(RtTensorList* list, const char* format, ...) {
  va_list values;
  va_start(values, format);
  (void)vsnprintf(list->cause, sizeof list->cause, format, values);
  va_end(values);
  return false;
}

// 0 for a type that is not known. Only a tensor that the model does not use may have one.
RT_COLD uint64_t rt_bits_of_type(const char* type) {
  static const struct {
    const char* names;
    uint64_t bits;
  } sizes[] = {{" BOOL U8 I8 F8_E4M3 F8_E5M2 F8_E8M0 F8_E4M3FNUZ F8_E5M2FNUZ ", 8},
               {" I16 U16 F16 BF16 ", 16},
               {" I32 U32 F32 ", 32},
               {" I64 U64 F64 C64 ", 64}};
  char word[16];
  if (strchr(type, ' ') != NULL || snprintf(word, sizeof word, " %s ", type) >= (int)sizeof word)
    return 0;
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; ++i) {
    if (strstr(sizes[i].names, word) != NULL) return sizes[i].bits;
  }
  return 0;
}

RT_COLD RtStoredTensor* rt_add_tensor(RtTensorList* list) {
  if (list->count == list->capacity) {
    const size_t capacity = 2 * list->capacity + 64;
    void* grown = realloc(list->tensors, capacity * sizeof *list->tensors);
    if (grown == NULL) return NULL;
    list->tensors = (RtStoredTensor*)grown;
    list->capacity = capacity;
  }
  return (RtStoredTensor*)memset(&list->tensors[list->count++], 0, sizeof *list->tensors);
}

// A count that does not fit becomes UINT64_MAX, which no range of bytes matches.
RT_COLD void rt_add_size(RtStoredTensor* tensor, uint64_t size) {
  if (tensor->rank < RT_MOST_RANK) tensor->shape[tensor->rank] = size;
  ++tensor->rank;
  const bool fits = size == 0 || tensor->elements <= UINT64_MAX / size;
  tensor->elements = fits ? tensor->elements * size : UINT64_MAX;
}

RT_COLD bool rt_read_shape(char** at, RtStoredTensor* tensor) {
  tensor->elements = 1;
  if (!rt_json_take(at, '[')) return false;
  while (true) {
    uint64_t size = 0;
    const int next = rt_json_next(at, ']', (size_t)tensor->rank);
    if (next != 1) return next == 0;
    if (!rt_json_size(at, &size)) return false;
    rt_add_size(tensor, size);
  }
}

RT_COLD bool rt_read_range(char** at, RtStoredTensor* tensor) {
  return rt_json_take(at, '[') && rt_json_size(at, &tensor->begin) && rt_json_take(at, ',') &&
         rt_json_size(at, &tensor->end) && rt_json_take(at, ']');
}

// Each of the three fields must be there once.
RT_COLD bool rt_read_fields(char** at, RtStoredTensor* tensor) {
  int types = 0;
  int shapes = 0;
  int ranges = 0;
  const char* key = NULL;
  bool is_right = rt_json_take(at, '{');
  for (size_t count = 0; is_right; ++count) {
    const int next = rt_json_next_key(at, count, &key);
    if (next != 1) return next == 0 && types == 1 && shapes == 1 && ranges == 1;
    if (strcmp(key, "dtype") == 0) {
      is_right = types++ == 0 && rt_json_string(at, &tensor->type);
    } else if (strcmp(key, "shape") == 0) {
      is_right = shapes++ == 0 && rt_read_shape(at, tensor);
    } else if (strcmp(key, "data_offsets") == 0) {
      is_right = ranges++ == 0 && rt_read_range(at, tensor);
    } else {
      is_right = rt_json_skip(at, 0);
    }
  }
  return false;
}

RT_COLD int rt_order_by_range(const void* left, const void* right) {
  const RtStoredTensor* a = (const RtStoredTensor*)left;
  const RtStoredTensor* b = (const RtStoredTensor*)right;
  if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
  return (a->end > b->end) - (a->end < b->end);
}

RT_COLD int rt_order_by_name(const void* left, const void* right) {
  return strcmp(((const RtStoredTensor*)left)->name, ((const RtStoredTensor*)right)->name);
}

// The tensors from `first` on must cover the data exactly.
RT_COLD bool rt_check_ranges(RtTensorList* list, size_t first, uint64_t data_bytes) {
  uint64_t covered = 0;
  if (first < list->count)
    qsort(list->tensors + first, list->count - first, sizeof *list->tensors, rt_order_by_range);
  for (size_t i = first; i < list->count; ++i) {
    const RtStoredTensor* tensor = &list->tensors[i];
    const uint64_t bytes = rt_bits_of_type(tensor->type) / 8;
    const uint64_t size = tensor->end - tensor->begin;
    if (tensor->end < tensor->begin ||
        (bytes != 0 && (size % bytes != 0 || size / bytes != tensor->elements))) {
      return rt_blame(list, "the bytes of `%s` do not match its shape and type", tensor->name);
    }
    if (tensor->begin < covered)
      return rt_blame(list, "`%s` overlaps `%s`", tensor->name, tensor[-1].name);
    if (tensor->begin > covered) return rt_blame(list, "there is a gap before `%s`", tensor->name);
    if (tensor->end > data_bytes)
      return rt_blame(list, "it is truncated: it ends before `%s` does", tensor->name);
    covered = tensor->end;
  }
  return covered == data_bytes || rt_blame(list, "it has bytes after its last tensor");
}

// `start` is the first `count` bytes of a file, of which there are at most 64.
RT_COLD bool rt_read_header_size(RtTensorList* list, const char* start, size_t count,
                                 uint64_t file_bytes, uint64_t* header_bytes) {
  static const char pointer[] = "version https://git-lfs";
  if (count >= sizeof pointer - 1 && memcmp(start, pointer, sizeof pointer - 1) == 0)
    return rt_blame(list, "it is a Git LFS pointer, and not the file itself; run `git lfs pull`");
  const bool has_json = count > 8 && start[8] == '{';
  if (!has_json && count > 1 && (memcmp(start, "PK", 2) == 0 || (unsigned char)*start == 0x80)) {
    return rt_blame(list,
                    "it is a pickled checkpoint, which is never opened; load it in Python, and "
                    "save it with safetensors.torch.save_model");
  }
  if (!has_json) return rt_blame(list, "it does not start as a safetensors file does");
  memcpy(header_bytes, start, 8);  // every platform with a GPU driver is little-endian
  if (*header_bytes > RT_MOST_HEADER_BYTES) {
    return rt_blame(list, "its header has %llu bytes, and the limit is %d",
                    (unsigned long long)*header_bytes, (int)RT_MOST_HEADER_BYTES);
  }
  return *header_bytes <= file_bytes - 8 || rt_blame(list, "it is truncated inside its header");
}

// Adds a file's tensors to the list. `text` is its header, followed by a zero byte.
RT_COLD bool rt_read_header(RtTensorList* list, char* text, uint64_t header_bytes,
                            uint64_t file_bytes, size_t file) {
  const size_t first = list->count;
  const char* name = NULL;
  char* at = text;
  int next = rt_json_take(&at, '{') ? 1 : -1;
  for (size_t count = 0; next == 1 && (next = rt_json_next_key(&at, count, &name)) == 1; ++count) {
    if (strcmp(name, "__metadata__") == 0) {
      next = rt_json_skip(&at, 0) ? 1 : -1;
      continue;
    }
    RtStoredTensor* tensor = rt_add_tensor(list);
    if (tensor == NULL) return rt_blame(list, "there is no memory for its header");
    tensor->name = name;
    tensor->file = file;
    if (!rt_read_fields(&at, tensor))
      return rt_blame(list, "its header has no valid dtype, shape and data_offsets for `%s`", name);
  }
  rt_json_skip_blanks(&at);
  if (next != 0 || at != text + header_bytes)
    return rt_blame(list, "its header is not valid JSON at byte %lld", (long long)(at - text) + 8);
  if (!rt_check_ranges(list, first, file_bytes - 8 - header_bytes)) return false;
  for (size_t i = first; i < list->count; ++i) {
    list->tensors[i].begin += 8 + header_bytes;
    list->tensors[i].end += 8 + header_bytes;
  }
  return true;
}

// To be called once all tensors are in the list, and before `rt_find_tensor`.
RT_COLD bool rt_sort_by_name(RtTensorList* list) {
  if (list->count > 0) qsort(list->tensors, list->count, sizeof *list->tensors, rt_order_by_name);
  for (size_t i = 1; i < list->count; ++i) {
    if (rt_order_by_name(&list->tensors[i - 1], &list->tensors[i]) == 0)
      return rt_blame(list, "there are two tensors named `%s`", list->tensors[i].name);
  }
  return true;
}

RT_COLD const RtStoredTensor* rt_find_tensor(const RtTensorList* list, const char* name) {
  RtStoredTensor key;
  key.name = name;
  if (list->count == 0) return NULL;
  return (const RtStoredTensor*)bsearch(&key, list->tensors, list->count, sizeof key,
                                        rt_order_by_name);
}

enum { RT_MOST_SHARDS = 1024 };

typedef struct {
  const char* names[RT_MOST_SHARDS];  // they point into the index
  size_t count;
} RtShards;

RT_COLD bool rt_is_inside_folder(const char* name) {
  if (*name == '\0' || *name == '/' || strpbrk(name, "\\:") != NULL) return false;
  for (const char* part = name; part != NULL; part = strchr(part + 1, '/')) {
    const char* start = part + (*part == '/');
    if (strncmp(start, "..", 2) == 0 && (start[2] == '/' || start[2] == '\0')) return false;
  }
  return true;
}

RT_COLD bool rt_add_shard(RtTensorList* list, RtShards* shards, const char* name) {
  for (size_t i = shards->count; i-- > 0;) {
    if (strcmp(shards->names[i], name) == 0) return true;
  }
  if (!rt_is_inside_folder(name))
    return rt_blame(list, "it names `%s`, which is outside its folder", name);
  if (shards->count == RT_MOST_SHARDS)
    return rt_blame(list, "it names more than %d files", (int)RT_MOST_SHARDS);
  shards->names[shards->count++] = name;
  return true;
}

// Lists the files in the `weight_map` of a sharded checkpoint's index.
RT_COLD bool rt_read_index(RtTensorList* list, char* text, RtShards* shards) {
  char* at = text + (strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);  // a byte order mark
  const char* key = NULL;
  const char* file = NULL;
  int next = rt_json_take(&at, '{') ? 1 : -1;
  for (size_t count = 0; next == 1 && (next = rt_json_next_key(&at, count, &key)) == 1; ++count) {
    if (strcmp(key, "weight_map") != 0 || !rt_json_take(&at, '{')) {
      next = rt_json_skip(&at, 0) ? 1 : -1;
      continue;
    }
    size_t entries = 0;
    while ((next = rt_json_next_key(&at, entries++, &key)) == 1 && rt_json_string(&at, &file)) {
      if (!rt_add_shard(list, shards, file)) return false;
    }
    next = next == 0 ? 1 : -1;
  }
  if (next != 0) return rt_blame(list, "it is not valid JSON at byte %lld", (long long)(at - text));
  return shards->count > 0 || rt_blame(list, "its `weight_map` names no file");
}
