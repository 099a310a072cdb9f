// What generated code tells the module about its library, and the values of one call.
#pragma once

#include "../tensor.h"
#include "dlpack_api.hpp"
#include "python_api.hpp"

namespace {

// Generated code defines the macro. One more place is for the workspace.
constexpr int most_arguments = RT_MOST_ARGUMENTS + 1;
constexpr int invalid_argument = 1003;

enum class Kind { input, writable, host, integer, u64, real, model };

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
  void* model;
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

struct ModelType {
  const char* open_symbol;
  int (*open)(void* stream, const char* weights, void** model);
  void (*close)(void* model);
};

template <typename Model, int (*Open)(void*, const char*, Model**), void (*Close)(Model*)>
constexpr ModelType type_of_model(const char* open_symbol) {
  return {open_symbol,
          [](void* stream, const char* weights, void** model) {
            Model* opened = nullptr;
            const int status = Open(stream, weights, &opened);
            *model = opened;
            return status;
          },
          [](void* model) { Close(static_cast<Model*>(model)); }};
}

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
  const ModelType* model_types = nullptr;
  int model_type_count = 0;
};

const Library& library();

}  // namespace
