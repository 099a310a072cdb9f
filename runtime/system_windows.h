// The same as system_posix.h, for 64-bit Windows.
#pragma once

#ifndef WIN32_LEAN_AND_MEAN
#define WIN32_LEAN_AND_MEAN
#endif
#include <windows.h>

#define RT_CUDA_LIBRARY "nvcuda.dll"
#define RT_HIP_LIBRARIES "amdhip64_7.dll", "amdhip64_6.dll"
#define RT_HIP_LIBRARY_PREFIX "amdhip64"

static SRWLOCK rt_mutex = SRWLOCK_INIT;
RT_INLINE void rt_lock(void) { AcquireSRWLockExclusive(&rt_mutex); }
RT_INLINE void rt_unlock(void) { ReleaseSRWLockExclusive(&rt_mutex); }

typedef struct {
  HANDLE handle;
  bool is_started;
  void (*work)(void*);
  void* argument;
} RtThread;

RT_COLD DWORD WINAPI rt_run_thread(void* erased) {
  const RtThread* thread = (const RtThread*)erased;
  thread->work(thread->argument);
  return 0;
}

RT_COLD bool rt_start_thread(RtThread* thread, void (*work)(void*), void* argument) {
  thread->work = work;
  thread->argument = argument;
  thread->handle = CreateThread(NULL, 0, rt_run_thread, thread, 0, NULL);
  thread->is_started = thread->handle != NULL;
  return thread->is_started;
}

// It does nothing unless the thread was started.
RT_COLD void rt_join_thread(RtThread* thread) {
  if (!thread->is_started) return;
  WaitForSingleObject(thread->handle, INFINITE);
  CloseHandle(thread->handle);
  thread->is_started = false;
}

// Never from the working folder, where anyone could have put a file of that name.
RT_INLINE void* rt_open_shared_library(const char* name) {
  return LoadLibraryExA(name, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
}

RT_INLINE void* rt_symbol_address(void* library, const char* name) {
  return (void*)(uintptr_t)GetProcAddress((HMODULE)library, name);
}

RT_INLINE void* rt_loaded_library(const char* name) {
  HMODULE library = NULL;
  return GetModuleHandleExA(0, name, &library) != 0 ? library : NULL;
}

// This tries only the names that HIP's library has had: with no version, and with one.
RT_COLD void* rt_loaded_library_starting_with(const char* prefix) {
  char name[MAX_PATH];
  (void)snprintf(name, sizeof name, "%s.dll", prefix);
  void* library = rt_loaded_library(name);
  for (int version = 6; version < 20 && library == NULL; ++version) {
    (void)snprintf(name, sizeof name, "%s_%d.dll", prefix, version);
    library = rt_loaded_library(name);
  }
  return library;
}

static INIT_ONCE rt_key_once = INIT_ONCE_STATIC_INIT;
static DWORD rt_key;

RT_COLD BOOL CALLBACK rt_create_key(PINIT_ONCE once, PVOID parameter, PVOID* context) {
  (void)once;
  (void)parameter;
  (void)context;
  rt_key = FlsAlloc(free);
  return rt_key != FLS_OUT_OF_INDEXES;
}

RT_INLINE bool rt_has_thread_key(void) {
  return InitOnceExecuteOnce(&rt_key_once, rt_create_key, NULL, NULL) != 0;
}
RT_INLINE void* rt_thread_value(void) { return FlsGetValue(rt_key); }
RT_INLINE bool rt_set_thread_value(void* value) { return FlsSetValue(rt_key, value) != 0; }

#define RT_PATH_SEPARATORS "/\\"
RT_INLINE int rt_seek(FILE* file, int64_t offset, int from) {
  return _fseeki64(file, offset, from);
}
RT_INLINE int64_t rt_tell(FILE* file) { return _ftelli64(file); }
