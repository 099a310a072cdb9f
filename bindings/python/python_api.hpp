// The little of CPython's stable ABI that the module uses, as of 3.10. With it declared here, one
// binary serves every later release, and building takes no Python.
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

extern "C" {

struct PyObject;
struct PyThreadState;

using PyFastFunction = PyObject* (*)(PyObject* module, PyObject* const* arguments, ptrdiff_t count);
enum { PY_METH_FASTCALL = 0x80, PY_MOD_GIL = 4, PY_MOD_GIL_NOT_USED = 1 };

struct PyMethodDef {
  const char* name;
  PyFastFunction function;
  int flags;
  const char* documentation;
};

// NOLINTBEGIN(readability-identifier-naming)
extern PyObject _Py_NoneStruct;
extern PyObject PyBaseObject_Type;
extern PyObject* PyExc_ImportError;
extern PyObject* PyExc_OverflowError;
extern PyObject* PyExc_TypeError;
// NOLINTEND(readability-identifier-naming)

void Py_IncRef(PyObject*);
void Py_DecRef(PyObject*);
PyObject* Py_BuildValue(const char* format, ...);
PyObject* PyModuleDef_Init(void* definition);
PyObject* PySys_GetObject(const char* name);

PyObject* PyErr_Occurred();
int PyErr_ExceptionMatches(PyObject* type);
void PyErr_Clear();
void PyErr_SetObject(PyObject* type, PyObject* value);
PyObject* PyErr_Format(PyObject* type, const char* format, ...);
void PyErr_Fetch(PyObject** type, PyObject** value, PyObject** traceback);
void PyErr_Restore(PyObject* type, PyObject* value, PyObject* traceback);

PyObject* PyObject_Type(PyObject*);
int PyObject_IsTrue(PyObject*);
PyObject* PyObject_GetAttrString(PyObject*, const char* name);
PyObject* PyObject_Call(PyObject* function, PyObject* arguments, PyObject* keywords);
PyObject* PyObject_CallFunction(PyObject* function, const char* format, ...);

PyObject* PyNumber_Index(PyObject*);
long long PyLong_AsLongLong(PyObject*);
unsigned long long PyLong_AsUnsignedLongLong(PyObject*);
PyObject* PyLong_FromSize_t(size_t);
double PyFloat_AsDouble(PyObject*);
PyObject* PyTuple_New(ptrdiff_t size);
PyObject* PyTuple_GetItem(PyObject*, ptrdiff_t index);
int PyBytes_AsStringAndSize(PyObject*, char** bytes, ptrdiff_t* size);
PyObject* PyUnicode_FromFormat(const char* format, ...);
const char* PyUnicode_AsUTF8AndSize(PyObject*, ptrdiff_t* size);

PyObject* PyCapsule_New(void* pointer, const char* name, void (*destroy)(PyObject*));
int PyCapsule_IsValid(PyObject*, const char* name);
void* PyCapsule_GetPointer(PyObject*, const char* name);

PyThreadState* PyEval_SaveThread();
void PyEval_RestoreThread(PyThreadState*);
}

namespace {

inline PyObject* none() { return &_Py_NoneStruct; }

inline PyObject* shared(PyObject* object) {
  Py_IncRef(object);
  return object;
}

// Takes over a new reference, or the null of a failure.
class Owned {
 public:
  explicit Owned(PyObject* object) : object_(object) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { Py_DecRef(object_); }

  operator PyObject*() const { return object_; }

 private:
  PyObject* object_;
};

// A free-threaded build has no GIL to guard what threads share. No Python code may run while this
// is held, since that could wait for a thread that is waiting here.
class Locked {
 public:
  explicit Locked(pthread_mutex_t& mutex) : mutex_(mutex) { pthread_mutex_lock(&mutex_); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() { pthread_mutex_unlock(&mutex_); }

 private:
  pthread_mutex_t& mutex_;
};

}  // namespace
