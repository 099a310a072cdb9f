// For GCC and Clang. Only platform.h includes it.
#pragma once

// A library uses only part of the runtime, so any function may be unused.
#define RT_INLINE static inline __attribute__((unused))
#define RT_HOT static inline __attribute__((always_inline, unused))
#define RT_APART static __attribute__((noinline, unused))
#define RT_COLD static __attribute__((cold, noinline, unused))
#define RT_ALIGNED(bytes) __attribute__((aligned(bytes)))
#define RT_UNROLL _Pragma("GCC unroll 3")
#define RT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#ifdef _WIN32
// MinGW exports every external symbol, and its printf is not the one that GCC checks against.
#define RT_EXPORT
#define RT_PRINTF(format_index)
#define RT_IN_READ_ONLY_DATA(text) ".section .rdata,\"dr\"\n" text "\n.text"
#else
#define RT_EXPORT __attribute__((visibility("default")))
#define RT_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define RT_IN_READ_ONLY_DATA(text) ".pushsection .rodata\n" text "\n.popsection"
#endif

#ifdef __cplusplus
#define RT_EXTERN extern "C"
#else
#define RT_EXTERN extern
#endif
#ifdef _WIN32
#define RT_LOCAL_DATA RT_EXTERN
#else
#define RT_LOCAL_DATA RT_EXTERN __attribute__((visibility("hidden")))
#endif

// Defines `name` as the bytes of a file and a zero. The symbol is local to the object file.
#define RT_EMBED(name, path)                                                              \
  __asm__(RT_IN_READ_ONLY_DATA(".balign 64\n" #name ":\n.incbin \"" path "\"\n.byte 0")); \
  RT_LOCAL_DATA const unsigned char name[];  // NOLINT(*-macro-parentheses)

#define RT_LOAD(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define RT_STORE(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
#define RT_EXCHANGE(place, value) __atomic_exchange_n(place, value, __ATOMIC_ACQUIRE)
#define RT_INCREMENT(place) __atomic_fetch_add(place, 1, __ATOMIC_RELAXED)

#define RT_ADD_OVERFLOWS __builtin_add_overflow
#define RT_SUBTRACT_OVERFLOWS __builtin_sub_overflow
#define RT_MULTIPLY_OVERFLOWS __builtin_mul_overflow
#define RT_LEADING_ZEROS __builtin_clzll
#define RT_TRAILING_ZEROS __builtin_ctz
