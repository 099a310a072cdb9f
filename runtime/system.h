// Everything that depends on the operating system: a lock, threads, loading the driver's library,
// and a buffer for each thread.
#pragma once

#include "platform.h"

enum { RT_MESSAGE_BYTES = 2048 };

#ifdef _WIN32
#include "system_windows.h"
#else
#include "system_posix.h"
#endif

// `slot` is the address of a function pointer.
RT_INLINE bool rt_find_symbol(void* library, const char* name, void* slot) {
  void* address = rt_symbol_address(library, name);
  memcpy(slot, (const void*)&address, sizeof address);
  return address != NULL;
}

// This thread's message buffer, or NULL if memory has run out. It is kept under a key, since
// `thread_local` would link a shared library against the dynamic loader.
RT_COLD char* rt_thread_message(void) {
  if (!rt_has_thread_key()) return NULL;
  char* message = (char*)rt_thread_value();
  if (message == NULL) {
    message = (char*)calloc(1, RT_MESSAGE_BYTES);
    if (!rt_set_thread_value(message)) {
      free(message);
      return NULL;
    }
  }
  return message;
}
