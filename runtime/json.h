// Reads the JSON of a checkpoint's header and index. Strings are unescaped in place, so the text
// must be writable, and must end with a zero byte.
#pragma once

#include "platform.h"

enum { RT_JSON_DEEPEST = 32 };

RT_INLINE void rt_json_skip_blanks(char** at) { *at += strspn(*at, " \t\r\n"); }

RT_INLINE bool rt_json_take(char** at, char wanted) {
  rt_json_skip_blanks(at);
  if (**at != wanted) return false;
  ++*at;
  return true;
}

// Reads `\uXXXX`.
RT_COLD bool rt_json_code_unit(char** at, uint32_t* unit) {
  char digits[5] = "";
  if (strncmp(*at, "\\u", 2) != 0) return false;
  for (size_t i = 0; i < 4; ++i) {
    digits[i] = (*at)[2 + i];
    if (digits[i] == '\0' || strchr("0123456789abcdefABCDEF", digits[i]) == NULL) return false;
  }
  *unit = (uint32_t)strtoul(digits, NULL, 16);
  *at += 6;
  return true;
}

// Writes UTF-8, which is never longer than the escape was. A zero would end the string, and is
// refused.
RT_COLD bool rt_json_code_point(char** at, char** out) {
  uint32_t point = 0;
  uint32_t low = 0;
  if (!rt_json_code_unit(at, &point) || point == 0 || point >> 10 == 0xDC00 >> 10) return false;
  if (point >> 10 == 0xD800 >> 10) {
    if (!rt_json_code_unit(at, &low) || low >> 10 != 0xDC00 >> 10) return false;
    point = 0x10000 + ((point & 0x3FF) << 10 | (low & 0x3FF));
  }
  static const uint32_t marks[] = {0, 0xC0, 0xE0, 0xF0};
  uint32_t more = (uint32_t)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  *(*out)++ = (char)(marks[more] | point >> 6 * more);
  while (more-- > 0) *(*out)++ = (char)(0x80 | (point >> 6 * more & 0x3F));
  return true;
}

RT_COLD bool rt_json_string(char** at, const char** text) {
  static const char escapes[] = "\"\\/bfnrt";
  static const char meanings[] = "\"\\/\b\f\n\r\t";
  if (!rt_json_take(at, '"')) return false;
  char* out = *at;
  *text = out;
  while (**at != '"') {
    if ((unsigned char)**at < ' ') return false;
    const char* escape = **at == '\\' && (*at)[1] != '\0' ? strchr(escapes, (*at)[1]) : NULL;
    if (escape != NULL) {
      *out++ = meanings[escape - escapes];
      *at += 2;
    } else if (**at != '\\') {
      *out++ = *(*at)++;
    } else if (!rt_json_code_point(at, &out)) {
      return false;
    }
  }
  ++*at;
  *out = '\0';
  return true;
}

// An integer from 0 to 2^63 - 1.
RT_COLD bool rt_json_size(char** at, uint64_t* value) {
  rt_json_skip_blanks(at);
  const size_t digits = strspn(*at, "0123456789");
  if (digits == 0 || digits > 19 || (digits > 1 && **at == '0')) return false;
  *value = strtoull(*at, at, 10);
  return *value <= INT64_MAX;
}

// For the loop over an array or an object whose opening bracket has been taken. `count` is the
// number of items so far. Returns 1 if another follows, 0 at the end, and -1 for a mistake.
RT_INLINE int rt_json_next(char** at, char closing, size_t count) {
  if (rt_json_take(at, closing)) return 0;
  return count == 0 || rt_json_take(at, ',') ? 1 : -1;
}

// The same for an object. It also takes the key and its colon.
RT_INLINE int rt_json_next_key(char** at, size_t count, const char** key) {
  const int next = rt_json_next(at, '}', count);
  return next != 1 || (rt_json_string(at, key) && rt_json_take(at, ':')) ? next : -1;
}

RT_COLD bool rt_json_skip(char** at, int depth) {  // NOLINT(misc-no-recursion)
  const char* text = NULL;
  rt_json_skip_blanks(at);
  if (**at == '"') return rt_json_string(at, &text);
  if (**at != '{' && **at != '[') {
    const size_t length = strspn(*at, "0123456789+-.Eaeflnrstu");
    *at += length;
    return length > 0;
  }
  const bool is_object = *(*at)++ == '{';
  for (size_t count = 0; depth < RT_JSON_DEEPEST; ++count) {
    const int next = is_object ? rt_json_next_key(at, count, &text) : rt_json_next(at, ']', count);
    if (next != 1) return next == 0;
    if (!rt_json_skip(at, depth + 1)) break;
  }
  return false;
}
