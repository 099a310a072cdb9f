// The runtime suite runs against whichever libcuda.so.1 the loader finds: the fake or a real one.
// Many tests are about a process's first call, so each must have a process to itself.
#pragma once

#include <cuda.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <suite.h>

#include <numeric>
#include <vector>

#define ASSERT_CU(call) ASSERT_EQ(call, CUDA_SUCCESS)
#define EXPECT_CU(call) EXPECT_EQ(call, CUDA_SUCCESS)
#define EXPECT_OK(call) EXPECT_EQ(call, 0) << suite_last_error()

// Integers in device memory, of the context that is current when it is made.
class Buffer {
 public:
  explicit Buffer(const std::vector<int>& values) : count_(values.size()) {
    EXPECT_CU(cuMemAlloc(&address_, count_ * sizeof(int)));
    EXPECT_CU(
        cuMemcpy(address_, reinterpret_cast<CUdeviceptr>(values.data()), count_ * sizeof(int)));
    EXPECT_CU(cuCtxSynchronize());
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { EXPECT_CU(cuMemFree(address_)); }

  [[nodiscard]] int* get() const { return reinterpret_cast<int*>(address_); }

  [[nodiscard]] std::vector<int> read(CUstream after = nullptr) const {
    std::vector<int> values(count_);
    EXPECT_CU(cuStreamSynchronize(after));
    EXPECT_CU(
        cuMemcpy(reinterpret_cast<CUdeviceptr>(values.data()), address_, count_ * sizeof(int)));
    return values;
  }

 private:
  size_t count_;
  CUdeviceptr address_ = 0;
};

constexpr int count = 1024;
constexpr int poison = -77;

inline std::vector<int> multiples_of(int factor) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0);
  for (int& value : values) value *= factor;
  return values;
}

inline std::vector<int> poisoned() {
  std::vector<int> values(count, poison);
  return values;
}

inline CUcontext current_context() {
  CUcontext context = nullptr;
  EXPECT_CU(cuCtxGetCurrent(&context));
  return context;
}

// Device 0's primary context, made current.
struct InPrimaryContext {
  InPrimaryContext() {
    EXPECT_CU(cuInit(0));
    EXPECT_CU(cuDevicePrimaryCtxRetain(&primary, 0));
    EXPECT_CU(cuCtxSetCurrent(primary));
    EXPECT_CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  }
  InPrimaryContext(const InPrimaryContext&) = delete;
  InPrimaryContext& operator=(const InPrimaryContext&) = delete;
  ~InPrimaryContext() { EXPECT_CU(cuStreamDestroy(stream)); }

  CUcontext primary = nullptr;
  CUstream stream = nullptr;
};

// A stream on a part of device 0.
struct GreenStream {
  GreenStream() {
    unsigned groups = 1;
    CUdevResourceDesc description = nullptr;
    CUgreenCtx green = nullptr;
    EXPECT_CU(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
    EXPECT_CU(cuDevSmResourceSplitByCount(&part, &groups, &whole, nullptr, 0, 16));
    EXPECT_LT(part.sm.smCount, whole.sm.smCount);
    EXPECT_CU(cuDevResourceGenerateDesc(&description, &part, 1));
    EXPECT_CU(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    EXPECT_CU(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
  }
  GreenStream(const GreenStream&) = delete;
  GreenStream& operator=(const GreenStream&) = delete;
  ~GreenStream() { EXPECT_CU(cuStreamDestroy(stream)); }

  CUdevResource whole{};
  CUdevResource part{};
  CUstream stream = nullptr;
};

struct Runtime : testing::Test, InPrimaryContext {
  int scale(void* on, int factor = 3, int n = count) const {
    return suite_scale(on, x.get(), y.get(), factor, n);
  }

  Buffer x{multiples_of(1)};
  Buffer y{poisoned()};
};
