// Borrows a call's tensors through DLPack, and checks their types and where they are.
#pragma once

#include <stdio.h>

#include "values.hpp"

namespace {

inline const dlpack::Exchange* look_up_exchange(PyObject* type) {
  constexpr const char* name = "dlpack_exchange_api";
  const Owned capsule(attribute_or_null(type, "__dlpack_c_exchange_api__"));
  if (PyCapsule_IsValid(capsule, name) == 0) return nullptr;
  const auto* exchange = static_cast<const dlpack::Exchange*>(PyCapsule_GetPointer(capsule, name));
  while (exchange != nullptr && exchange->version.major != dlpack::major_version)
    exchange = exchange->older;
  return exchange;
}

// The exchange tables of the latest types. Each type is kept alive, so that no other gets its
// address.
class KnownTypes {
 public:
  bool find(PyObject* type, const dlpack::Exchange*& exchange) {
    const Locked locked(mutex_);
    for (unsigned i = 0; i < capacity; ++i) {
      if (types_[i] != type) continue;
      exchange = exchanges_[i];
      return true;
    }
    return false;
  }

  // Takes over a reference, and returns that of the type that it forgets, or null.
  PyObject* add(PyObject* type, const dlpack::Exchange* exchange) {
    const Locked locked(mutex_);
    const unsigned place = next_++ % capacity;
    PyObject* forgotten = types_[place];
    types_[place] = type;
    exchanges_[place] = exchange;
    return forgotten;
  }

 private:
  static constexpr unsigned capacity = 8;

  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  PyObject* types_[capacity] = {};
  const dlpack::Exchange* exchanges_[capacity] = {};
  unsigned next_ = 0;
};

// Null if its type has none.
inline const dlpack::Exchange* exchange_of(PyObject* tensor) {
  static KnownTypes known;
  const Owned type(PyObject_Type(tensor));
  const dlpack::Exchange* exchange = nullptr;
  if (known.find(type, exchange)) return exchange;
  exchange = look_up_exchange(type);
  const Owned forgotten(known.add(shared(type), exchange));
  return exchange;
}

inline bool refuse_element(const char* symbol, const Parameter& parameter, dlpack::Type given) {
  constexpr const char* names[] = {"int",           "uint",
                                   "float",         "handle",
                                   "bfloat",        "complex",
                                   "bool",          "float8_e3m4",
                                   "float8_e4m3",   "float8_e4m3b11fnuz",
                                   "float8_e4m3fn", "float8_e4m3fnuz",
                                   "float8_e5m2",   "float8_e5m2fnuz"};
  constexpr uint8_t first_without_bits = 6;
  char name[64];
  if (given.code >= sizeof names / sizeof *names || given.lanes != 1) {
    (void)snprintf(name, sizeof name, "DLPack's type %d of %d x %d bits", given.code, given.lanes,
                   given.bits);
  } else if (given.code < first_without_bits) {
    (void)snprintf(name, sizeof name, "%s%d", names[given.code], given.bits);
  } else {
    (void)snprintf(name, sizeof name, "%s", names[given.code]);
  }
  PyErr_Format(PyExc_TypeError, "%s: %s holds %s, and must hold %s", symbol, parameter.name, name,
               parameter.type_name);
  return false;
}

inline bool is_on_host(long long device_type) {
  return device_type == dlpack::cpu || device_type == dlpack::cuda_host ||
         device_type == dlpack::rocm_host;
}

// The tensors of one call, until it has been enqueued.
class Loans {
 public:
  explicit Loans(const char* symbol) : symbol_(symbol) {}
  Loans(const Loans&) = delete;
  Loans& operator=(const Loans&) = delete;

  ~Loans() {
    // Giving one back may run Python code, which a pending exception would upset.
    PyObject* error[3] = {};
    PyErr_Fetch(&error[0], &error[1], &error[2]);
    for (int i = 0; i < count_; ++i) {
      const Loan& loan = loans_[i];
      if (loan.managed != nullptr && loan.managed->release != nullptr)
        loan.managed->release(loan.managed);
      Py_DecRef(loan.capsule);
    }
    PyErr_Restore(error[0], error[1], error[2]);
  }

  // With no ordering between streams. Null on failure.
  const dlpack::Tensor* take_directly(const dlpack::Exchange& exchange, const Parameter& parameter,
                                      PyObject* given) {
    dlpack::Managed* managed = nullptr;
    if (exchange.export_managed(given, &managed) != 0) return nullptr;
    loans_[count_++] = {managed, nullptr};
    return accepts(parameter, *managed) ? &managed->tensor : nullptr;
  }

  // Its owner makes `stream` wait for the work that it has pending. Null on failure.
  const dlpack::Tensor* take_for_stream(void* stream, const Parameter& parameter, PyObject* given) {
    PyObject* capsule = ask_for_capsule(stream, parameter, given);
    if (capsule == nullptr) return nullptr;
    // It is never marked as used, so its own destructor gives the tensor back.
    loans_[count_++] = {nullptr, capsule};
    constexpr const char* versioned = "dltensor_versioned";
    if (PyCapsule_IsValid(capsule, versioned) != 0) {
      const auto* managed = static_cast<dlpack::Managed*>(PyCapsule_GetPointer(capsule, versioned));
      return accepts(parameter, *managed) ? &managed->tensor : nullptr;
    }
    const auto* tensor = static_cast<dlpack::Tensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
    return tensor != nullptr && accepts(parameter, *tensor) ? tensor : nullptr;
  }

 private:
  struct Loan {
    dlpack::Managed* managed;
    PyObject* capsule;
  };

  PyObject* ask_for_capsule(void* stream, const Parameter& parameter, PyObject* given) const {
    const Owned locate(attribute_or_null(given, "__dlpack_device__"));
    const Owned lend(attribute_or_null(given, "__dlpack__"));
    if (locate == nullptr || lend == nullptr) {
      refuse_type(symbol_, parameter.name, "a tensor that speaks DLPack", given);
      return nullptr;
    }
    // Asked first, since a tensor on the CPU would only complain of the stream.
    const Owned place(PyObject_CallFunction(locate, nullptr));
    PyObject* device_type = place != nullptr ? PyTuple_GetItem(place, 0) : nullptr;
    const long long code = device_type != nullptr ? PyLong_AsLongLong(device_type) : 0;
    if (PyErr_Occurred() != nullptr || !is_in_place(parameter, code)) return nullptr;

    if (parameter.kind == Kind::host) return PyObject_CallFunction(lend, nullptr);

    // For CUDA, DLPack calls the default stream 1.
    unsigned long long number = reinterpret_cast<uintptr_t>(stream);
    if (number == 0 && library().device_type == dlpack::cuda) number = 1;
    const Owned nothing(PyTuple_New(0));
    const Owned modern(Py_BuildValue("{sKs(ii)}", "stream", number, "max_version", 1, 1));
    if (nothing == nullptr || modern == nullptr) return nullptr;
    PyObject* capsule = PyObject_Call(lend, nothing, modern);
    if (capsule != nullptr || PyErr_ExceptionMatches(PyExc_TypeError) == 0) return capsule;
    PyErr_Clear();
    const Owned legacy(Py_BuildValue("{sK}", "stream", number));
    return legacy != nullptr ? PyObject_Call(lend, nothing, legacy) : nullptr;
  }

  [[nodiscard]] bool is_in_place(const Parameter& parameter, long long device_type) const {
    if (parameter.kind == Kind::host) {
      return is_on_host(device_type) || refuse(symbol_, parameter.name, "must be on the CPU");
    }
    const bool is_cuda = library().device_type == dlpack::cuda;
    if (device_type == library().device_type || (is_cuda && device_type == dlpack::cuda_managed))
      return true;
    return raise_status(invalid_argument,
                        PyUnicode_FromFormat(
                            "%s: invalid argument: %s is %s, and must be on %s", symbol_,
                            parameter.name, device_type == dlpack::cpu ? "on the CPU" : "elsewhere",
                            is_cuda ? "an NVIDIA GPU" : "an AMD GPU"));
  }

  [[nodiscard]] bool accepts(const Parameter& parameter, const dlpack::Managed& managed) const {
    if (managed.version.major != dlpack::major_version)
      return refuse(symbol_, parameter.name, "is lent in a version of DLPack other than 1");
    if ((managed.flags & dlpack::is_copied) != 0)
      return refuse(symbol_, parameter.name, "is lent as a copy, which would not outlast the call");
    if ((managed.flags & dlpack::is_read_only) != 0 && parameter.kind == Kind::writable)
      return refuse(symbol_, parameter.name, "is read-only, and the call may write to it");
    return accepts(parameter, managed.tensor);
  }

  [[nodiscard]] bool accepts(const Parameter& parameter, const dlpack::Tensor& tensor) const {
    const dlpack::Type wanted = parameter.type;
    const dlpack::Type given = tensor.type;
    if (wanted.bits != 0 &&
        (given.code != wanted.code || given.bits != wanted.bits || given.lanes != wanted.lanes))
      return refuse_element(symbol_, parameter, given);
    return is_in_place(parameter, tensor.device_type);
  }

  const char* symbol_;
  Loan loans_[most_arguments] = {};
  int count_ = 0;
};

inline RtTensor view_of(const dlpack::Tensor* tensor) {
  if (tensor == nullptr) return {nullptr, nullptr, nullptr, RT_ABSENT, RT_UNKNOWN_DEVICE};
  const bool has_no_device =
      tensor->device_type == dlpack::cuda_managed || is_on_host(tensor->device_type);
  return {reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(tensor->data) + tensor->byte_offset),
          tensor->shape, tensor->strides, tensor->rank,
          has_no_device ? RT_UNKNOWN_DEVICE : tensor->device};
}

}  // namespace
