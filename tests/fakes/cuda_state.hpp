// A fake libcuda.so.1. It has one device of each kind, and uses host memory as device memory.
//
// It is as strict as the real driver about contexts, architectures and limits. It runs no kernels,
// but imitates those of the runtime suite, so that suite can check results on both drivers.
#pragma once

#include <cuda.h>

#include <array>
#include <functional>
#include <map>

#include "recorder.hpp"

struct CUctx_st {
  unsigned long long id;
  CUdevice device;
  unsigned sm_count;
};

struct CUgraph_st {
  std::vector<std::function<void()>> work;
  // The parents of each node. A node's handle is its number, counting from 1.
  std::vector<std::vector<uintptr_t>> parents;
  std::vector<CUgraphNode> last;
};

struct CUstream_st {
  CUcontext context = nullptr;
  bool is_green = false;
  CUgraph capture = nullptr;
};

namespace fake {

struct Device {
  int architecture;
  int sm_count;
  int shared_bytes;
  bool is_tegra = false;
};

// tests/harness/drivers.py lists these too.
constexpr auto devices = std::to_array<Device>({{90, 132, 232448},
                                                {80, 108, 166912},
                                                {86, 72, 101376},
                                                {87, 16, 166912, true},
                                                {89, 142, 101376},
                                                {100, 148, 232448},
                                                {103, 148, 232448},
                                                {120, 170, 101376},
                                                {121, 48, 101376},
                                                {75, 40, 65536},
                                                {130, 200, 232448}});

inline bool is_special(CUstream stream) { return reinterpret_cast<uintptr_t>(stream) <= 2; }

CUcontext current_context();
// Returns null for a special stream on a thread that has no context.
CUcontext context_of(CUstream stream);
// Runs the work now, or adds it to the stream's capture.
void enqueue(CUstream stream, std::function<void()> work);
// Returns whether this thread is capturing a graph, in a mode that forbids unsafe calls.
bool forbids_unsafe_calls();

void take_time(unsigned blocks, unsigned threads, const std::vector<std::string>& arguments);
void imitate_kernel(const std::string& name, const std::vector<std::string>& arguments,
                    unsigned blocks);

}  // namespace fake
