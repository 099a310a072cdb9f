// Everything that the runtime asks of the compiler and the operating system.
//
// The runtime is built as C++20 and is also valid C99, so that it can join a project that has only
// a C compiler. All of it has internal linkage: two libraries in a process share nothing.
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A library uses only part of the runtime, so any function may be unused.
#define RT_INLINE static inline __attribute__((unused))
#define RT_HOT static inline __attribute__((always_inline, unused))
#define RT_APART static __attribute__((noinline, unused))
#define RT_COLD static __attribute__((cold, noinline, unused))
#define RT_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define RT_ALIGNED(bytes) __attribute__((aligned(bytes)))
#define RT_EXPORT __attribute__((visibility("default")))
#define RT_UNROLL _Pragma("GCC unroll 3")
#define RT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define RT_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// Defines `name` as the bytes of a file and a zero. The symbol is local to the object file.
#ifdef __cplusplus
#define RT_EXTERN extern "C"
#else
#define RT_EXTERN extern
#endif
#define RT_EMBED(name, path)                                              \
  __asm__(".pushsection .rodata\n.balign 64\n" #name ":\n.incbin \"" path \
          "\"\n.byte 0\n.popsection");                                    \
  RT_EXTERN __attribute__((visibility("hidden")))                         \
  const unsigned char name[];  // NOLINT(*-macro-parentheses)

#define RT_LOAD(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define RT_STORE(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
#define RT_INCREMENT(place) __atomic_fetch_add(place, 1, __ATOMIC_RELAXED)

// Guards first-use work. No call takes it once its variant has run on its device.
static pthread_mutex_t rt_mutex = PTHREAD_MUTEX_INITIALIZER;

RT_INLINE void rt_lock(void) { pthread_mutex_lock(&rt_mutex); }
RT_INLINE void rt_unlock(void) { pthread_mutex_unlock(&rt_mutex); }

RT_INLINE void* rt_open_shared_library(const char* name) {
  return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

// One field of a driver table.
#define RT_DECLARE_FUNCTION(name, parameters) int(*name) parameters;  // NOLINT(*-macro-parentheses)

// `slot` is the address of a function pointer.
RT_INLINE bool rt_find_symbol(void* library, const char* name, void* slot) {
  void* address = dlsym(library, name);
  memcpy(slot, (const void*)&address, sizeof address);
  return address != NULL;
}

enum { RT_MESSAGE_BYTES = 2048 };

static pthread_once_t rt_message_once = PTHREAD_ONCE_INIT;
static pthread_key_t rt_message_key;
static bool rt_message_key_exists;

// The destructor is libc's own, so a thread may outlive a dlclose of this library.
RT_COLD void rt_create_message_key(void) {
  rt_message_key_exists = pthread_key_create(&rt_message_key, free) == 0;
}

// This thread's message buffer, or NULL if memory has run out. A key is used instead of
// `thread_local`, which would link a shared library against the dynamic loader.
RT_COLD char* rt_thread_message(void) {
  pthread_once(&rt_message_once, rt_create_message_key);
  if (!rt_message_key_exists) return NULL;
  char* message = (char*)pthread_getspecific(rt_message_key);
  if (message == NULL) {
    message = (char*)calloc(1, RT_MESSAGE_BYTES);
    if (pthread_setspecific(rt_message_key, message) != 0) {
      free(message);
      return NULL;
    }
  }
  return message;
}
