// The same as compiler_gnu.h in plain C++20, for MSVC. Only platform.h includes it.
#pragma once

#include <atomic>
#include <bit>
#include <type_traits>

#define RT_INLINE [[maybe_unused]] static inline
#define RT_HOT RT_INLINE
#define RT_APART [[maybe_unused]] static
#define RT_COLD RT_APART
#define RT_ALIGNED(bytes) alignas(bytes)
#define RT_UNROLL
#define RT_UNLIKELY(condition) (condition)
#ifdef _WIN32
#define RT_EXPORT
#else
#define RT_EXPORT [[gnu::visibility("default")]]
#endif
#define RT_PRINTF(format_index)

// With no assembler to read the images, whoever builds writes them out as precast-images.h.
#define RT_IMAGES_AS_ARRAYS
#define RT_EMBED(name, path)

template <typename Value>
static std::atomic_ref<Value> rt_atomic(const Value* place) {
  return std::atomic_ref<Value>(*const_cast<Value*>(place));
}

#define RT_LOAD(place) rt_atomic(place).load(std::memory_order_acquire)
#define RT_STORE(place, value) rt_atomic(place).store(value, std::memory_order_release)
#define RT_EXCHANGE(place, value) rt_atomic(place).exchange(value, std::memory_order_acquire)
#define RT_INCREMENT(place) rt_atomic(place).fetch_add(1, std::memory_order_relaxed)

RT_INLINE bool rt_add_overflows(int64_t a, int64_t b, int64_t* sum) {
  *sum = (int64_t)((uint64_t)a + (uint64_t)b);
  return (*sum < a) != (b < 0);
}

RT_INLINE bool rt_subtract_overflows(int64_t a, int64_t b, int64_t* difference) {
  *difference = (int64_t)((uint64_t)a - (uint64_t)b);
  return (*difference > a) != (b < 0);
}

RT_INLINE bool rt_multiply_overflows(int64_t a, int64_t b, int64_t* product) {
  *product = (int64_t)((uint64_t)a * (uint64_t)b);
  return b == -1 ? a == INT64_MIN : b != 0 && *product / b != a;
}

#define RT_ADD_OVERFLOWS rt_add_overflows
#define RT_SUBTRACT_OVERFLOWS rt_subtract_overflows
#define RT_MULTIPLY_OVERFLOWS rt_multiply_overflows
#define RT_LEADING_ZEROS std::countl_zero
#define RT_TRAILING_ZEROS std::countr_zero
