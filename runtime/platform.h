// Everything that depends on the compiler. system.h has what depends on the operating system.
//
// The runtime is built as C++20 and is also valid C99, so that it can join a project that has only
// a C compiler. All of it has internal linkage: two libraries in a process share nothing.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(__GNUC__) && !defined(PRECAST_STANDARD_CXX)
#include "compiler_gnu.h"
#else
#include "compiler_standard.h"
#endif

#define RT_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// One field of a driver table.
#define RT_DECLARE_FUNCTION(name, parameters) int(*name) parameters;  // NOLINT(*-macro-parentheses)
