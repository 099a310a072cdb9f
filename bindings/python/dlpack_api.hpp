// The layouts of DLPack 1.x, as far as the module reads them.
#pragma once

#include <stdint.h>

namespace dlpack {

enum : int32_t { cpu = 1, cuda = 2, cuda_host = 3, rocm = 10, rocm_host = 11, cuda_managed = 13 };
enum : uint64_t { is_read_only = 1, is_copied = 2 };
constexpr uint32_t major_version = 1;

struct Type {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
};

struct Tensor {
  void* data;
  int32_t device_type;
  int32_t device;
  int32_t rank;
  Type type;
  const int64_t* shape;
  const int64_t* strides;
  uint64_t byte_offset;
};

struct Version {
  uint32_t major;
  uint32_t minor;
};

struct Managed {
  Version version;
  void* context;
  void (*release)(Managed*);
  uint64_t flags;
  Tensor tensor;
};

// In the capsule `__dlpack_c_exchange_api__` of a tensor's type. Its functions return 0, or set a
// Python exception.
struct Exchange {
  Version version;
  const Exchange* older;
  void* allocate;
  int (*export_managed)(void* object, Managed** managed);
  void* import_managed;
  void* export_view;  // faster, but silent on whether the tensor may be written
  int (*current_stream)(int32_t device_type, int32_t device, void** stream);
};

}  // namespace dlpack
