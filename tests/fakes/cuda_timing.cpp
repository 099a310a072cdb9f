// Events on a fake clock that launches advance, and kernels that fail on demand.
//
// A launch takes a microsecond for each warp of a block, and two for each wave. FAKE_FAULT,
// FAKE_HANG and FAKE_WRONG each give a number of threads. Kernels with that many threads fault,
// hang or write a wrong result.
#include <cstdlib>

#include "cuda_state.hpp"

struct CUevent_st {
  double microseconds = 0;
};

namespace {

thread_local double clock_microseconds = 0;
thread_local CUresult stream_state = CUDA_SUCCESS;

bool is_asked_of(const char* name, unsigned threads) {
  const char* wanted = std::getenv(name);
  return wanted != nullptr && wanted == std::to_string(threads);
}

}  // namespace

void fake::take_time(unsigned blocks, unsigned threads, const std::vector<std::string>& arguments) {
  const unsigned waves = (blocks + 131) / 132;
  clock_microseconds += (threads / 32.0) + (2.0 * waves);
  if (is_asked_of("FAKE_FAULT", threads)) stream_state = CUDA_ERROR_ILLEGAL_ADDRESS;
  if (is_asked_of("FAKE_HANG", threads)) stream_state = CUDA_ERROR_NOT_READY;
  if (!is_asked_of("FAKE_WRONG", threads)) return;
  float* output = nullptr;
  std::memcpy(static_cast<void*>(&output), arguments.at(1).data(), sizeof output);
  *output = 1;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice /*device*/) {
  std::strncpy(name, "Fake H100", static_cast<size_t>(length));
  return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream /*stream*/) { return stream_state; }

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  *event = new CUevent_st;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream /*stream*/) {
  fake::record({{"kind", "event"}});
  event->microseconds = clock_microseconds;
  return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  *milliseconds = static_cast<float>((end->microseconds - start->microseconds) / 1000);
  return CUDA_SUCCESS;
}
