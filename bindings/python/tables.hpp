// What generated code tells the module about its library, and the values of one call.
#pragma once

#include "../tensor.h"
#include "dlpack_api.hpp"
#include "python_api.hpp"

namespace {

// Generated code defines the macro. One more place is for the workspace.
constexpr int most_arguments = RT_MOST_ARGUMENTS + 1;
constexpr int invalid_argument = 1003;

enum class Kind { input, writable, host, integer, u64, real };

struct Parameter {
  const char* name;
  Kind kind;
  const char* type_name;
  dlpack::Type type{};  // of a tensor; with no bits, any
  bool is_optional = false;
  int64_t lowest = 0;
  int64_t highest = 0;

  [[nodiscard]] bool is_tensor() const { return kind <= Kind::host; }
};

union Number {
  int64_t integer;
  uint64_t u64;
  double real;
};

enum class Action { call, bind, rebind };

struct Call {
  Action action;
  void* stream;
  int device;
  RtTensor tensors[most_arguments];
  Number numbers[most_arguments];
  void* workspace;
  size_t workspace_bytes;
  void* handle;
};

struct Entry {
  const char* symbol;
  const Parameter* parameters;
  int parameter_count;
  int (*perform)(Call& call);
  // Of a function.
  const Parameter* dimensions = nullptr;
  int dimension_count = 0;
  int (*size_workspace)(const Number* dimensions, bool is_up_to, size_t* bytes) = nullptr;
};

struct Library {
  const char* load_symbol;
  const Entry* entries;
  int entry_count;
  int32_t device_type;
  int (*load)(void* stream);
  int (*device_of)(void* stream);
  const char* (*last_error)();
  int (*run)(void* handle, void* stream) = nullptr;
  void (*destroy)(void* handle) = nullptr;
};

const Library& library();

}  // namespace
