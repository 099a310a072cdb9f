// Defines the module for the CPython that imports it.
//
// A module's definition is the only object whose layout this code must know. It starts with the
// header of all objects, which is larger in a free-threaded build.
#pragma once

#include <string.h>

#include "python_api.hpp"

namespace {

struct ObjectHeader {
  ptrdiff_t reference_count = 1;
  void* type = nullptr;
};

// As in 3.13 and 3.14, for an immortal object. rt.py refuses later free-threaded releases.
struct FreeThreadedHeader {
  uintptr_t owning_thread = 0;
  uint16_t flags = 4;  // statically allocated
  uint8_t mutex = 0;
  uint8_t collector_bits = 0;
  uint32_t local_references = UINT32_MAX;
  ptrdiff_t shared_references = 0;
  void* type = nullptr;
};

struct ModuleSlot {
  int id;
  intptr_t value;
};

// A PyModuleDef.
template <typename Header>
struct ModuleDefinition {
  Header header{};
  void* interpreters_own[3] = {};
  const char* name = "_native";
  const char* documentation = nullptr;
  ptrdiff_t state_bytes = 0;
  const PyMethodDef* methods = nullptr;
  const ModuleSlot* slots = nullptr;
  void* hooks[3] = {};
};

template <typename Header>
PyObject* define_with_header(const PyMethodDef* methods, const ModuleSlot* slots) {
  const Owned size(PyObject_GetAttrString(&PyBaseObject_Type, "__basicsize__"));
  if (size == nullptr) return nullptr;
  if (PyLong_AsUnsignedLongLong(size) != sizeof(Header)) {
    return PyErr_Format(PyExc_ImportError,
                        "this build of Python lays out its objects in a way that the package does "
                        "not know; use a standard build of CPython 3.10 or later");
  }
  static ModuleDefinition<Header> definition;
  definition.methods = methods;
  definition.slots = slots;
  return PyModuleDef_Init(&definition);
}

inline PyObject* define_module(const PyMethodDef* methods) {
  PyObject* flags = PySys_GetObject("abiflags");
  const char* text = flags != nullptr ? PyUnicode_AsUTF8AndSize(flags, nullptr) : "";
  if (text == nullptr) return nullptr;
  if (strchr(text, 't') == nullptr) return define_with_header<ObjectHeader>(methods, nullptr);
  static constexpr ModuleSlot needs_no_gil[] = {{PY_MOD_GIL, PY_MOD_GIL_NOT_USED}, {}};
  return define_with_header<FreeThreadedHeader>(methods, needs_no_gil);
}

}  // namespace
