// Takes the place of NVML while user code is imported, and reports one GPU of the target's kind.
// For any other function, NVML's Python bindings raise their own "function not found".
#include <cstdint>
#include <cstdio>
#include <cstring>

#include "card.hpp"

namespace {

using precast::target_device::Card;

constexpr int invalid_argument = 2;
constexpr int not_supported = 3;
constexpr int insufficient_size = 7;

char the_device = 0;

int give_text(const char* text, char* buffer, unsigned length) {
  if (std::strlen(text) >= length) return insufficient_size;
  std::memcpy(buffer, text, std::strlen(text) + 1);
  return 0;
}

template <typename Output, typename Value>
int give(Output* output, Value value) {
  *output = static_cast<Output>(value);
  return 0;
}

uint64_t total_bytes() { return static_cast<uint64_t>(Card().mebibytes) << 20U; }

struct Memory {
  uint64_t total;
  uint64_t free;
  uint64_t used;
};

struct MemoryVersion2 {
  unsigned version;
  uint64_t total;
  uint64_t reserved;
  uint64_t free;
  uint64_t used;
};

}  // namespace

extern "C" {
int nvmlInit_v2() { return Card().is_present() ? 0 : precast::target_device::driver_not_loaded; }
int nvmlInit() { return nvmlInit_v2(); }
int nvmlInitWithFlags(unsigned) { return nvmlInit_v2(); }
int nvmlShutdown() { return 0; }
const char* nvmlErrorString(int) { return "not available while Precast builds"; }

int nvmlSystemGetDriverVersion(char* text, unsigned length) {
  return give_text(Card().driver_version, text, length);
}
int nvmlSystemGetCudaDriverVersion(int* version) { return give(version, Card().cuda_version); }
int nvmlSystemGetCudaDriverVersion_v2(int* version) { return give(version, Card().cuda_version); }

int nvmlDeviceGetCount_v2(unsigned* count) { return give(count, Card().is_present()); }
int nvmlDeviceGetCount(unsigned* count) { return nvmlDeviceGetCount_v2(count); }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** device) {
  return index == 0 ? give(device, &the_device) : invalid_argument;
}
int nvmlDeviceGetHandleByIndex(unsigned index, void** device) {
  return nvmlDeviceGetHandleByIndex_v2(index, device);
}
int nvmlDeviceGetHandleByUUID(const char* uuid, void** device) {
  return nvmlDeviceGetHandleByIndex_v2(std::strcmp(uuid, Card().uuid) == 0 ? 0 : 1, device);
}
int nvmlDeviceGetIndex(void*, unsigned* index) { return give(index, 0); }
int nvmlDeviceGetName(void*, char* text, unsigned length) {
  return give_text(Card().name, text, length);
}
int nvmlDeviceGetUUID(void*, char* text, unsigned length) {
  return give_text(Card().uuid, text, length);
}
int nvmlDeviceGetCudaComputeCapability(void*, int* major, int* minor) {
  give(major, Card().architecture / 10);
  return give(minor, Card().architecture % 10);
}
int nvmlDeviceGetMemoryInfo(void*, Memory* memory) {
  return give(memory, Memory{total_bytes(), total_bytes(), 0});
}
int nvmlDeviceGetMemoryInfo_v2(void*, MemoryVersion2* memory) {
  return give(memory, MemoryVersion2{memory->version, total_bytes(), 0, total_bytes(), 0});
}
int nvmlDeviceGetMigMode(void*, unsigned*, unsigned*) { return not_supported; }
}
