// Only system.h includes it.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#define RT_CUDA_LIBRARY "libcuda.so.1"
#define RT_HIP_LIBRARIES "libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6"
#define RT_HIP_LIBRARY_PREFIX "libamdhip64"

#define RT_PATH_SEPARATORS "/"
RT_INLINE int rt_seek(FILE* file, int64_t offset, int from) { return fseek(file, offset, from); }
RT_INLINE int64_t rt_tell(FILE* file) { return ftell(file); }

// Guards first-use work. No call takes it once its variant has run on its device.
static pthread_mutex_t rt_mutex = PTHREAD_MUTEX_INITIALIZER;
RT_INLINE void rt_lock(void) { pthread_mutex_lock(&rt_mutex); }
RT_INLINE void rt_unlock(void) { pthread_mutex_unlock(&rt_mutex); }

typedef struct {
  pthread_t handle;
  bool is_started;
  void (*work)(void*);
  void* argument;
} RtThread;

RT_COLD void* rt_run_thread(void* erased) {
  const RtThread* thread = (const RtThread*)erased;
  thread->work(thread->argument);
  return NULL;
}

RT_COLD bool rt_start_thread(RtThread* thread, void (*work)(void*), void* argument) {
  thread->work = work;
  thread->argument = argument;
  thread->is_started = pthread_create(&thread->handle, NULL, rt_run_thread, thread) == 0;
  return thread->is_started;
}

// It does nothing unless the thread was started.
RT_COLD void rt_join_thread(RtThread* thread) {
  if (thread->is_started) pthread_join(thread->handle, NULL);
  thread->is_started = false;
}

RT_INLINE void* rt_open_shared_library(const char* name) {
  return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}
RT_INLINE void* rt_symbol_address(void* library, const char* name) { return dlsym(library, name); }

// NULL unless the process has already loaded it.
RT_INLINE void* rt_loaded_library(const char* name) {
  return dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
}

// The start of `struct dl_phdr_info`, which <link.h> hides from standard C.
typedef struct {
  uintptr_t address;
  const char* path;
} RtLoadedObject;

typedef struct {
  const char* prefix;
  char path[4096];
} RtLibrarySearch;

RT_COLD int rt_match_library(const RtLoadedObject* object, size_t bytes, RtLibrarySearch* search) {
  (void)bytes;
  const char* slash = strrchr(object->path, '/');
  const char* name = slash != NULL ? slash + 1 : object->path;
  if (strncmp(name, search->prefix, strlen(search->prefix)) != 0) return 0;
  (void)snprintf(search->path, sizeof search->path, "%s", object->path);
  return 1;
}

// Finds a loaded library by the start of its file's name. This matches any version, and also a copy
// that a wheel renamed.
RT_COLD void* rt_loaded_library_starting_with(const char* prefix) {
  int (*visit_all)(int (*)(const RtLoadedObject*, size_t, RtLibrarySearch*), RtLibrarySearch*) =
      NULL;
  void* program = dlopen(NULL, RTLD_NOW);
  const void* address = program != NULL ? dlsym(program, "dl_iterate_phdr") : NULL;
  memcpy((void*)&visit_all, (const void*)&address, sizeof address);
  RtLibrarySearch search = {prefix, ""};
  const bool is_found = address != NULL && visit_all(rt_match_library, &search) != 0;
  return is_found ? rt_loaded_library(search.path) : NULL;
}

static pthread_once_t rt_key_once = PTHREAD_ONCE_INIT;
static pthread_key_t rt_key;
static bool rt_key_exists;

// The destructor is libc's own, so a thread may outlive a dlclose of this library.
RT_COLD void rt_create_key(void) { rt_key_exists = pthread_key_create(&rt_key, free) == 0; }

RT_INLINE bool rt_has_thread_key(void) {
  pthread_once(&rt_key_once, rt_create_key);
  return rt_key_exists;
}

RT_INLINE void* rt_thread_value(void) { return pthread_getspecific(rt_key); }
RT_INLINE bool rt_set_thread_value(void* value) { return pthread_setspecific(rt_key, value) == 0; }
