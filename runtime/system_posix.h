// Only system.h includes it.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#define RT_CUDA_LIBRARY "libcuda.so.1"
// The unversioned name is first because it is the copy that PyTorch ships and has loaded.
#define RT_HIP_LIBRARIES "libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6"

// Guards first-use work. No call takes it once its variant has run on its device.
static pthread_mutex_t rt_mutex = PTHREAD_MUTEX_INITIALIZER;
RT_INLINE void rt_lock(void) { pthread_mutex_lock(&rt_mutex); }
RT_INLINE void rt_unlock(void) { pthread_mutex_unlock(&rt_mutex); }

RT_INLINE void* rt_open_shared_library(const char* name) {
  return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}
RT_INLINE void* rt_symbol_address(void* library, const char* name) { return dlsym(library, name); }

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
