// The run-time controls of a library: switches, fallbacks and their counters.
#pragma once

#include "tables.h"

enum { RT_LOG_NOTHING, RT_LOG_SURPRISES, RT_LOG_EVERY_CALL };

static int rt_log_level;
static int rt_has_read_environment;

// NULL and "all" name every entry point.
RT_INLINE bool rt_names_entry(const char* name, size_t length, const RtEntry* entry) {
  if (name == NULL || (length == 3 && memcmp(name, "all", 3) == 0)) return true;
  return strlen(entry->name) == length && memcmp(name, entry->name, length) == 0;
}

RT_COLD bool rt_list_names_entry(const char* list, const RtEntry* entry) {
  const char* const separators = ",;: \t";
  while (list != NULL && *list != '\0') {
    const size_t length = strcspn(list, separators);
    if (rt_names_entry(list, length, entry)) return true;
    list += length + strspn(list + length, separators);
  }
  return false;
}

RT_COLD void rt_read_environment(void) {
  const RtLibrary* library = rt_library();
  if (RT_LOAD(&rt_has_read_environment) != 0) return;
  rt_lock();
  if (rt_has_read_environment == 0) {
    const char* log = getenv("PRECAST_LOG");
    if (log != NULL && *log != '\0' && strcmp(log, "0") != 0) {
      rt_log_level = strcmp(log, "2") == 0 ? RT_LOG_EVERY_CALL : RT_LOG_SURPRISES;
    }
    const char* disabled = getenv("PRECAST_DISABLE");
    for (uint32_t i = 0; i < library->entry_count; ++i) {
      const bool is_off = rt_list_names_entry(disabled, &library->entries[i]);
      RT_STORE(&library->states[i].switched, is_off ? RT_SWITCH_OFF : RT_SWITCH_ON);
    }
    RT_STORE(&rt_has_read_environment, 1);
  }
  rt_unlock();
}

// The state of the next entry point at or after `*index` that `name` names, or NULL.
RT_COLD RtEntryState* rt_next_named(const char* name, uint32_t* index) {
  const RtLibrary* library = rt_library();
  while (*index < library->entry_count) {
    const uint32_t i = (*index)++;
    if (rt_names_entry(name, name != NULL ? strlen(name) : 0, &library->entries[i])) {
      return &library->states[i];
    }
  }
  return NULL;
}

RT_COLD int rt_set_enabled(const char* name, bool is_enabled) {
  rt_read_environment();
  int status = RT_INVALID_ARGUMENT;
  uint32_t index = 0;
  for (RtEntryState* state = NULL; (state = rt_next_named(name, &index)) != NULL;) {
    RT_STORE(&state->switched, is_enabled ? RT_SWITCH_ON : RT_SWITCH_OFF);
    status = RT_OK;
  }
  if (status != RT_OK) {
    char* message = rt_thread_message();
    if (message != NULL) (void)snprintf(message, RT_MESSAGE_BYTES, "no entry point `%s`", name);
  }
  return status;
}

RT_COLD int rt_set_fallback(RtEntryState* state, RtAnyFunction function, void* user) {
  rt_lock();
  RT_STORE(&state->fallback_version, state->fallback_version + 1);
  RT_STORE(&state->fallback.function, function);
  RT_STORE(&state->fallback.user, user);
  RT_STORE(&state->fallback_version, state->fallback_version + 1);
  rt_unlock();
  return RT_OK;
}

// Takes no lock. It retries until the function and the pointer come from the same registration.
RT_INLINE RtFallback rt_get_fallback(const RtEntryState* state) {
  while (true) {
    const uint32_t version = RT_LOAD(&state->fallback_version);
    const RtFallback fallback = {RT_LOAD(&state->fallback.function),
                                 RT_LOAD(&state->fallback.user)};
    if (version % 2 == 0 && RT_LOAD(&state->fallback_version) == version) return fallback;
  }
}

RT_COLD int64_t rt_fallback_count(const char* name, int status) {
  int64_t total = -1;
  uint32_t index = 0;
  for (RtEntryState* state = NULL; (state = rt_next_named(name, &index)) != NULL;) {
    total = rt_max(total, 0);
    for (int reason = RT_NO_DRIVER; reason <= RT_DISABLED; ++reason) {
      if (status == RT_OK || status == reason) {
        total += (int64_t)RT_LOAD(&state->fallback_counts[reason - RT_NO_DRIVER]);
      }
    }
  }
  return total;
}

RT_COLD int64_t rt_hint_miss_count(const char* name) {
  int64_t total = -1;
  uint32_t index = 0;
  for (RtEntryState* state = NULL; (state = rt_next_named(name, &index)) != NULL;) {
    total = rt_max(total, 0) + (int64_t)RT_LOAD(&state->hint_misses);
  }
  return total;
}

RT_COLD const char* rt_last_missed_hint(const char* name) {
  uint32_t index = 0;
  for (RtEntryState* state = NULL; (state = rt_next_named(name, &index)) != NULL;) {
    const char* hint = RT_LOAD(&state->last_missed_hint);
    if (hint != NULL) return hint;
  }
  return NULL;
}
