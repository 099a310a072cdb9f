// A checkpoint on disk: one safetensors file, or the files that an index names.
#pragma once

#include <errno.h>

#include "safetensors.h"
#include "system.h"

enum { RT_PATH_BYTES = 4096 };

typedef struct {
  RtTensorList list;
  char path[RT_PATH_BYTES];  // of the file that is open, or that has failed
  size_t folder_length;      // how much of `path` is the folder, with its slash
  char* index;
  RtShards shards;  // a single file is one shard
  char* headers[RT_MOST_SHARDS];
  FILE* file;
  size_t open_shard;
} RtCheckpoint;

RT_COLD void rt_close_file(RtCheckpoint* checkpoint) {
  if (checkpoint->file != NULL) (void)fclose(checkpoint->file);
  checkpoint->file = NULL;
}

RT_COLD void rt_free_checkpoint(RtCheckpoint* checkpoint) {
  rt_close_file(checkpoint);
  for (size_t i = 0; i < checkpoint->shards.count; ++i) free(checkpoint->headers[i]);
  free(checkpoint->list.tensors);
  free(checkpoint->index);
  free(checkpoint);
}

// Opens a file of the folder, and sets `bytes` to its size.
RT_COLD bool rt_open_file(RtCheckpoint* checkpoint, const char* name, uint64_t* bytes) {
  const size_t room = RT_PATH_BYTES - checkpoint->folder_length;
  rt_close_file(checkpoint);
  if ((size_t)snprintf(checkpoint->path + checkpoint->folder_length, room, "%s", name) >= room)
    return rt_blame(&checkpoint->list, "its path is too long");
  checkpoint->file = fopen(checkpoint->path, "rb");
  if (checkpoint->file == NULL || rt_seek(checkpoint->file, 0, SEEK_END) != 0)
    return rt_blame(&checkpoint->list, "%s", strerror(errno));  // NOLINT(concurrency-mt-unsafe)
  *bytes = (uint64_t)rt_tell(checkpoint->file);
  return true;
}

RT_COLD bool rt_read_at(RtCheckpoint* checkpoint, uint64_t offset, void* buffer, size_t count) {
  if (rt_seek(checkpoint->file, (int64_t)offset, SEEK_SET) == 0 &&
      fread(buffer, 1, count, checkpoint->file) == count) {
    return true;
  }
  return rt_blame(&checkpoint->list, "it cannot be read at byte %llu", (unsigned long long)offset);
}

// Sets `text` to new memory with these bytes, and a zero after them.
RT_COLD bool rt_read_text(RtCheckpoint* checkpoint, uint64_t offset, uint64_t count, char** text) {
  *text = (char*)calloc(1, (size_t)count + 1);
  if (*text == NULL) return rt_blame(&checkpoint->list, "there is no memory for its header");
  return rt_read_at(checkpoint, offset, *text, (size_t)count);
}

RT_COLD bool rt_open_shard(RtCheckpoint* checkpoint, size_t shard, uint64_t* bytes) {
  checkpoint->open_shard = shard;
  return rt_open_file(checkpoint, checkpoint->shards.names[shard], bytes);
}

RT_COLD bool rt_list_shard(RtCheckpoint* checkpoint, size_t shard) {
  char start[64];
  uint64_t bytes = 0;
  uint64_t header_bytes = 0;
  if (!rt_open_shard(checkpoint, shard, &bytes)) return false;
  const size_t count = bytes < sizeof start ? (size_t)bytes : sizeof start;
  return rt_read_at(checkpoint, 0, start, count) &&
         rt_read_header_size(&checkpoint->list, start, count, bytes, &header_bytes) &&
         rt_read_text(checkpoint, 8, header_bytes, &checkpoint->headers[shard]) &&
         rt_read_header(&checkpoint->list, checkpoint->headers[shard], header_bytes, bytes, shard);
}

// Returns the name of the file to start from, and leaves its folder in `path`. NULL on failure.
RT_COLD const char* rt_find_first_file(RtCheckpoint* checkpoint, const char* given) {
  static const char* const usual[] = {"model.safetensors", "model.safetensors.index.json",
                                      "pytorch_model.bin"};
  uint64_t bytes = 0;
  if (*given == '\0' || snprintf(checkpoint->path, RT_PATH_BYTES, "%s/", given) >= RT_PATH_BYTES) {
    rt_blame(&checkpoint->list, "the path is empty or too long");
    return NULL;
  }
  checkpoint->folder_length = strlen(checkpoint->path);
  for (size_t i = 0; i < sizeof usual / sizeof *usual; ++i) {
    if (rt_open_file(checkpoint, usual[i], &bytes)) return usual[i];
  }
  if (rt_open_file(checkpoint, ".", &bytes) || checkpoint->file != NULL) {
    checkpoint->path[checkpoint->folder_length] = '\0';
    rt_blame(&checkpoint->list, "it has neither %s nor %s; name the file itself", usual[0],
             usual[1]);
    return NULL;
  }
  const char* name = given;
  for (const char* at = given; *at != '\0'; ++at) {
    if (strchr(RT_PATH_SEPARATORS, *at) != NULL) name = at + 1;
  }
  checkpoint->folder_length = (size_t)(name - given);
  return name;
}

// Reads and checks every header. `given` must outlast the checkpoint.
RT_COLD bool rt_list_checkpoint(RtCheckpoint* checkpoint, const char* given) {
  const char* name = rt_find_first_file(checkpoint, given);
  if (name == NULL) return false;
  const char* extension = strrchr(name, '.');
  if (extension != NULL && strcmp(extension, ".json") == 0) {
    uint64_t bytes = 0;
    if (!rt_open_file(checkpoint, name, &bytes)) return false;
    if (bytes > RT_MOST_HEADER_BYTES)
      return rt_blame(&checkpoint->list, "an index may have %d bytes", (int)RT_MOST_HEADER_BYTES);
    if (!rt_read_text(checkpoint, 0, bytes, &checkpoint->index) ||
        !rt_read_index(&checkpoint->list, checkpoint->index, &checkpoint->shards)) {
      return false;
    }
  } else {
    checkpoint->shards.names[checkpoint->shards.count++] = name;
  }
  for (size_t shard = 0; shard < checkpoint->shards.count; ++shard) {
    if (!rt_list_shard(checkpoint, shard)) return false;
  }
  // From here on, a problem is not that of one file.
  rt_close_file(checkpoint);
  (void)snprintf(checkpoint->path, RT_PATH_BYTES, "%s", given);
  if (checkpoint->folder_length > strlen(given))
    (void)snprintf(checkpoint->path, RT_PATH_BYTES, "%s/", given);
  return rt_sort_by_name(&checkpoint->list);
}

// Reads `count` bytes of a tensor, from its byte `offset` on.
RT_COLD bool rt_read_tensor(RtCheckpoint* checkpoint, const RtStoredTensor* tensor, uint64_t offset,
                            void* buffer, size_t count) {
  uint64_t bytes = 0;
  const bool is_open = checkpoint->file != NULL && checkpoint->open_shard == tensor->file;
  return (is_open || rt_open_shard(checkpoint, tensor->file, &bytes)) &&
         rt_read_at(checkpoint, tensor->begin + offset, buffer, count);
}
