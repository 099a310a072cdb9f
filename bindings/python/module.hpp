// The functions of `_native`. Only the generated package calls them, with an entry point's number.
#pragma once

#include <stdlib.h>

#include "definition.hpp"
#include "tensors.hpp"

namespace {

// Whose current stream a call takes when it is given none.
struct Framework {
  const dlpack::Exchange* exchange = nullptr;
  int32_t device = 0;

  [[nodiscard]] bool find_stream(const char* symbol, PyObject* given, void*& stream) const {
    if (given != none() || exchange == nullptr) return read_stream(symbol, given, stream);
    return exchange->current_stream(library().device_type, device, &stream) == 0;
  }
};

struct Bound {
  void* handle;
  int device;
  const char* symbol;
  Framework framework;
  pthread_mutex_t mutex;  // a handle is for one thread at a time

  Framework current_framework() {
    const Locked locked(mutex);
    return framework;
  }

  int run(void* stream) {
    const Locked locked(mutex);
    return library().run(handle, stream);
  }
};

constexpr const char* bound_name = "precast.bound";

struct OpenModel {
  const ModelType* type;
  void* handle;
};

constexpr const char* model_name = "precast.model";

class Invocation {
 public:
  Invocation(const Entry& entry, Action action) : entry_(entry), loans_(entry.symbol) {
    call.action = action;
    call.handle = nullptr;
  }

  bool read(PyObject* stream, PyObject* workspace, PyObject* const* given) {
    int count = 0;
    for (int i = 0; i < entry_.parameter_count; ++i) {
      const Parameter& parameter = entry_.parameters[i];
      if (parameter.is_tensor()) {
        wanted_[count++] = {&parameter, given[i], nullptr};
      } else if (parameter.kind == Kind::model) {
        if (PyCapsule_IsValid(given[i], model_name) == 0)
          return refuse_type(entry_.symbol, parameter.name, "an open model", given[i]);
        call.model = static_cast<OpenModel*>(PyCapsule_GetPointer(given[i], model_name))->handle;
      } else if (!read_number(entry_.symbol, parameter, given[i], call.numbers[i])) {
        return false;
      }
    }
    static constexpr Parameter scratch{"workspace", Kind::writable, "", {}, true};
    wanted_[count] = {&scratch, workspace, nullptr};
    if (!borrow(stream, count + 1)) return false;
    for (int i = 0; i < count; ++i) call.tensors[i] = view_of(wanted_[i].tensor);
    workspace_ = wanted_[count].tensor;
    return true;
  }

  bool perform_on(int device) {
    call.device = device;
    if (!lend_workspace()) return false;
    // A launch waits when the driver's queue is full.
    PyThreadState* thread = PyEval_SaveThread();
    const int status = entry_.perform(call);
    PyEval_RestoreThread(thread);
    return succeeds(status);
  }

  bool rebind(Bound& bound) {
    call.device = bound.device;
    call.handle = bound.handle;
    return lend_workspace() && succeeds(perform_with_lock(bound));
  }

  Call call;
  Framework framework;

 private:
  struct Wanted {
    const Parameter* parameter;
    PyObject* given;
    const dlpack::Tensor* tensor;
  };

  int perform_with_lock(Bound& bound) {
    const Locked locked(bound.mutex);
    const int status = entry_.perform(call);
    if (status == 0) bound.framework = framework;
    return status;
  }

  // The first framework with an exchange table decides the stream, which the others are then told.
  bool borrow(PyObject* stream, int count) {
    for (Wanted* one = wanted_; one < wanted_ + count; ++one) {
      if (one->parameter->kind == Kind::host) continue;
      const dlpack::Exchange* exchange = one->given != none() ? exchange_of(one->given) : nullptr;
      if (exchange == nullptr || (framework.exchange != nullptr && framework.exchange != exchange))
        continue;
      one->tensor = loans_.take_directly(*exchange, *one->parameter, one->given);
      if (one->tensor == nullptr) return false;
      if (framework.exchange == nullptr) framework = {exchange, one->tensor->device};
    }
    if (!framework.find_stream(entry_.symbol, stream, call.stream)) return false;
    for (Wanted* one = wanted_; one < wanted_ + count; ++one) {
      if (one->tensor != nullptr || (one->given == none() && one->parameter->is_optional)) continue;
      one->tensor = loans_.take_for_stream(call.stream, *one->parameter, one->given);
      if (one->tensor == nullptr) return false;
    }
    return true;
  }

  bool lend_workspace() {
    const RtTensor view = view_of(workspace_);
    call.workspace = view.data;
    call.workspace_bytes = 0;
    if (workspace_ == nullptr) return true;
    if (view.device != call.device && view.device != RT_UNKNOWN_DEVICE &&
        call.device != RT_UNKNOWN_DEVICE)
      return refuse(entry_.symbol, "workspace", "is not on the stream's device");
    int64_t count = 1;
    for (int32_t axis = view.rank - 1; axis >= 0; --axis) {
      if (view.strides != nullptr && view.shape[axis] > 1 && view.strides[axis] != count)
        return refuse(entry_.symbol, "workspace", "must be dense and row-major");
      count *= view.shape[axis];
    }
    call.workspace_bytes =
        static_cast<size_t>(count) * workspace_->type.bits * workspace_->type.lanes / 8;
    return true;
  }

  const Entry& entry_;
  Loans loans_;
  Wanted wanted_[most_arguments];
  const dlpack::Tensor* workspace_ = nullptr;
};

inline PyObject* none_if(bool has_succeeded) { return has_succeeded ? shared(none()) : nullptr; }

inline PyObject* refuse_call() {
  return PyErr_Format(PyExc_TypeError, "the package and its `_native` are from different builds");
}

// The first argument is its number. `own` is how many more come before those that `rest` counts.
inline const Entry* find_entry(PyObject* const* arguments, ptrdiff_t count, int own = 2,
                               int Entry::* rest = &Entry::parameter_count) {
  const long long index = count > 0 ? PyLong_AsLongLong(arguments[0]) : -1;
  if (index >= 0 && index < library().entry_count &&
      count == 1 + own + library().entries[index].*rest)
    return &library().entries[index];
  refuse_call();
  return nullptr;
}

inline Bound* bound_in(PyObject* capsule) {
  return static_cast<Bound*>(PyCapsule_GetPointer(capsule, bound_name));
}

inline void destroy_bound(PyObject* capsule) {
  Bound* bound = bound_in(capsule);
  if (bound->handle != nullptr) library().destroy(bound->handle);
  free(bound);
}

// (entry, stream, workspace, *parameters)
inline PyObject* call_entry(PyObject* /*module*/, PyObject* const* arguments, ptrdiff_t count) {
  const Entry* entry = find_entry(arguments, count);
  if (entry == nullptr) return nullptr;
  Invocation invocation(*entry, Action::call);
  return none_if(invocation.read(arguments[1], arguments[2], arguments + 3) &&
                 invocation.perform_on(library().device_of(invocation.call.stream)));
}

// (entry, stream, workspace, *parameters), giving a capsule
inline PyObject* bind_entry(PyObject* /*module*/, PyObject* const* arguments, ptrdiff_t count) {
  const Entry* entry = find_entry(arguments, count);
  if (entry == nullptr) return nullptr;
  auto* bound = static_cast<Bound*>(calloc(1, sizeof(Bound)));
  const Owned capsule(PyCapsule_New(bound, bound_name, destroy_bound));
  if (capsule == nullptr) {
    free(bound);
    return nullptr;
  }
  Invocation invocation(*entry, Action::bind);
  if (!invocation.read(arguments[1], arguments[2], arguments + 3) ||
      !invocation.perform_on(library().device_of(invocation.call.stream)))
    return nullptr;
  *bound = {invocation.call.handle, invocation.call.device, entry->symbol, invocation.framework,
            PTHREAD_MUTEX_INITIALIZER};
  return shared(capsule);
}

// (entry, capsule, workspace, *parameters)
inline PyObject* rebind_entry(PyObject* /*module*/, PyObject* const* arguments, ptrdiff_t count) {
  const Entry* entry = find_entry(arguments, count);
  Bound* bound = entry != nullptr ? bound_in(arguments[1]) : nullptr;
  if (bound == nullptr) return nullptr;
  Invocation invocation(*entry, Action::rebind);
  return none_if(invocation.read(none(), arguments[2], arguments + 3) && invocation.rebind(*bound));
}

// (capsule, stream)
inline PyObject* run_bound(PyObject* /*module*/, PyObject* const* arguments, ptrdiff_t count) {
  if (count != 2) return refuse_call();
  Bound* bound = bound_in(arguments[0]);
  void* stream = nullptr;
  return none_if(bound != nullptr &&
                 bound->current_framework().find_stream(bound->symbol, arguments[1], stream) &&
                 succeeds(bound->run(stream)));
}

// (entry, whether for all sizes up to these, *dimensions)
inline PyObject* size_workspace(PyObject* /*module*/, PyObject* const* arguments, ptrdiff_t count) {
  const Entry* entry = find_entry(arguments, count, 1, &Entry::dimension_count);
  if (entry == nullptr) return nullptr;
  if (entry->size_workspace == nullptr) return refuse_call();
  Number dimensions[most_arguments];
  for (int i = 0; i < entry->dimension_count; ++i) {
    if (!read_number(entry->symbol, entry->dimensions[i], arguments[2 + i], dimensions[i]))
      return nullptr;
  }
  size_t bytes = 0;
  const int status = entry->size_workspace(dimensions, PyObject_IsTrue(arguments[1]) == 1, &bytes);
  return succeeds(status) ? PyLong_FromSize_t(bytes) : nullptr;
}

inline void close_model(PyObject* capsule) {
  auto* model = static_cast<OpenModel*>(PyCapsule_GetPointer(capsule, model_name));
  if (model->handle != nullptr) model->type->close(model->handle);
  free(model);
}

// (the number of the model, stream, the path as bytes), giving a capsule
inline PyObject* open_model(PyObject* /*module*/, PyObject* const* arguments, ptrdiff_t count) {
  const long long index = count == 3 ? PyLong_AsLongLong(arguments[0]) : -1;
  if (index < 0 || index >= library().model_type_count) return refuse_call();
  const ModelType& type = library().model_types[index];
  void* stream = nullptr;
  char* path = nullptr;
  if (!read_stream(type.open_symbol, arguments[1], stream) ||
      PyBytes_AsStringAndSize(arguments[2], &path, nullptr) != 0)
    return nullptr;
  auto* model = static_cast<OpenModel*>(calloc(1, sizeof(OpenModel)));
  const Owned capsule(PyCapsule_New(model, model_name, close_model));
  if (capsule == nullptr) {
    free(model);
    return nullptr;
  }
  model->type = &type;
  PyThreadState* thread = PyEval_SaveThread();
  const int status = type.open(stream, path, &model->handle);
  PyEval_RestoreThread(thread);
  return succeeds(status) ? shared(capsule) : nullptr;
}

// (stream)
inline PyObject* load_kernels(PyObject* /*module*/, PyObject* const* arguments, ptrdiff_t count) {
  if (count != 1) return refuse_call();
  void* stream = nullptr;
  return none_if(read_stream(library().load_symbol, arguments[0], stream) &&
                 succeeds(library().load(stream)));
}

// (the class of the errors that carry a status)
inline PyObject* set_error_type(PyObject* /*module*/, PyObject* const* arguments, ptrdiff_t count) {
  if (count != 1) return refuse_call();
  const Owned earlier(error_type);
  error_type = shared(arguments[0]);
  return shared(none());
}

inline PyObject* create_module() {
  static const PyMethodDef methods[] = {
      {"call", call_entry, PY_METH_FASTCALL, nullptr},
      {"bind", bind_entry, PY_METH_FASTCALL, nullptr},
      {"rebind", rebind_entry, PY_METH_FASTCALL, nullptr},
      {"run", run_bound, PY_METH_FASTCALL, nullptr},
      {"size_workspace", size_workspace, PY_METH_FASTCALL, nullptr},
      {"open_model", open_model, PY_METH_FASTCALL, nullptr},
      {"load", load_kernels, PY_METH_FASTCALL, nullptr},
      {"set_error_type", set_error_type, PY_METH_FASTCALL, nullptr},
      {}};
  return define_module(methods);
}

}  // namespace
