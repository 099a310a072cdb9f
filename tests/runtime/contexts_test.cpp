// Tests threads and contexts, on the fake driver or a real one.
#include <barrier>
#include <deque>
#include <thread>

#include "fixture.hpp"

TEST_F(Runtime, ThirtyTwoThreadsMakeTheFirstCallTogether) {
  constexpr int thread_count = 32;
  std::deque<Buffer> outputs;
  for (int i = 0; i < 2 * thread_count; ++i) outputs.emplace_back(poisoned());
  std::barrier start(thread_count);
  std::vector<std::thread> threads;
  threads.reserve(thread_count);
  for (size_t i = 0; i < thread_count; ++i) {
    threads.emplace_back([&, i] {
      start.arrive_and_wait();
      EXPECT_OK(
          suite_scale(stream, x.get(), outputs[2 * i].get(), 20 + static_cast<int>(i), count));
      EXPECT_OK(suite_copy(stream, outputs[2 * i].get(), outputs[2 * i + 1].get(), count));
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (size_t i = 0; i < thread_count; ++i) {
    EXPECT_EQ(outputs[2 * i + 1].read(stream), multiples_of(20 + static_cast<int>(i)));
  }
}

TEST_F(Runtime, AThreadWithNoContextUsesTheStreamsAndIsLeftWithNone) {
  EXPECT_OK(scale(stream, 2));
  std::thread([&] {
    EXPECT_OK(scale(stream, 5));
    EXPECT_EQ(current_context(), nullptr);
  }).join();
  EXPECT_EQ(y.read(stream), multiples_of(5));
}

TEST_F(Runtime, ANullStreamWithNoContextMeansDeviceZero) {
  std::thread([&] {
    EXPECT_OK(scale(nullptr));
    EXPECT_EQ(current_context(), primary);
  }).join();
  EXPECT_EQ(y.read(), multiples_of(3));
}

TEST(ColdRuntime, TheFirstCallInitialisesTheDriver) {
  EXPECT_OK(suite_load(nullptr));
  const Buffer out(poisoned());
  EXPECT_OK(suite_count_blocks(nullptr, out.get(), 2, 1));
  int sm_count = 0;
  ASSERT_CU(cuDeviceGetAttribute(&sm_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
  EXPECT_EQ(out.read()[0], 2 * sm_count);
}

TEST_F(Runtime, ServesOtherContextsAsTheyComeAndGo) {
  EXPECT_OK(scale(stream));
  for (int round = 0; round < 2; ++round) {
    CUcontext other = nullptr;
    CUstream others_stream = nullptr;
    ASSERT_CU(cuCtxCreate(&other, 0, 0));
    ASSERT_CU(cuStreamCreate(&others_stream, CU_STREAM_NON_BLOCKING));
    {
      const Buffer input(multiples_of(1));
      const Buffer scaled(poisoned());
      const Buffer copy(poisoned());
      ASSERT_CU(cuCtxPushCurrent(primary));
      for (const int factor : {6, 7}) {  // a first call, and one on the fast path
        EXPECT_OK(suite_scale(others_stream, input.get(), scaled.get(), factor, count));
        EXPECT_OK(suite_copy(others_stream, scaled.get(), copy.get(), count));
      }
      EXPECT_OK(suite_sum(others_stream, copy.get(), scaled.get(), count));
      CUcontext popped = nullptr;
      ASSERT_CU(cuCtxPopCurrent(&popped));
      EXPECT_EQ(popped, primary);
      EXPECT_EQ(scaled.read(others_stream)[0], 7 * count * (count - 1) / 2);
    }
    ASSERT_CU(cuStreamDestroy(others_stream));
    ASSERT_CU(cuCtxDestroy(other));
  }
  EXPECT_OK(scale(stream, 9));
  EXPECT_EQ(y.read(stream), multiples_of(9));
}

TEST_F(Runtime, AGreenContextHasItsOwnMultiprocessorCount) {
  const GreenStream green;
  EXPECT_OK(suite_count_blocks(green.stream, y.get(), 1, 1));
  EXPECT_EQ(y.read(green.stream)[0], green.part.sm.smCount);
  EXPECT_OK(suite_count_blocks(stream, y.get(), 1, 1));
  EXPECT_EQ(y.read(stream)[0], green.whole.sm.smCount);
  EXPECT_OK(suite_copy(green.stream, x.get(), y.get(), count));
  EXPECT_EQ(y.read(green.stream), multiples_of(1));
  EXPECT_EQ(current_context(), primary);
}
