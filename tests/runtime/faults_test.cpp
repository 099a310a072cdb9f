// Tests that need the fake driver: injected errors, and several devices.
#include <dlfcn.h>

#include <thread>

#include "fixture.hpp"

using testing::HasSubstr;

class Fake : public Runtime {
 protected:
  void SetUp() override {
    if (dlsym(RTLD_DEFAULT, "fake_fail_next") == nullptr)
      GTEST_SKIP() << "a real driver cannot be told to fail";
  }

  static void fail_next(const char* function, int code) {
    reinterpret_cast<void (*)(const char*, int)>(dlsym(RTLD_DEFAULT, "fake_fail_next"))(function,
                                                                                        code);
  }

  static std::string take_events() {
    return reinterpret_cast<const char* (*)()>(dlsym(RTLD_DEFAULT, "fake_take_events"))();
  }

  static size_t occurrences(const std::string& events, const std::string& kind) {
    size_t found = 0;
    const std::string mark = R"("kind":")" + kind + '"';
    for (size_t at = events.find(mark); at != std::string::npos; at = events.find(mark, at + 1))
      ++found;
    return found;
  }

  static int must_not_run(void* /*user*/, void* /*stream*/, const int32_t* /*x*/, int32_t* /*y*/,
                          int32_t /*factor*/, int32_t /*n*/) {
    ADD_FAILURE() << "the fallback ran";
    return 0;
  }
};

TEST_F(Fake, ADriverErrorIsReturnedAndTheNextCallRecovers) {
  EXPECT_OK(suite_scale_set_fallback(must_not_run, nullptr));
  for (const char* function : {"cuInit", "cuStreamGetCtx", "cuDeviceGetAttribute",
                               "cuLibraryLoadData", "cuLibraryGetKernel", "cuLaunchKernel"}) {
    fail_next(function, CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT_EQ(scale(stream), CUDA_ERROR_OUT_OF_MEMORY) << function;
    EXPECT_THAT(suite_last_error(),
                HasSubstr(std::string(function) + " failed with CUDA_ERROR_OUT_OF_MEMORY (2)"));
  }
  EXPECT_OK(scale(stream));
  EXPECT_EQ(y.read(stream), multiples_of(3));
  EXPECT_EQ(occurrences(take_events(), "load"), 1);
}

TEST_F(Fake, ThreadsThatMeetARejectedImageAllFallBackAndAskOnce) {
  constexpr int thread_count = 8;
  reinterpret_cast<void (*)(const char*, const char*, int)>(
      dlsym(RTLD_DEFAULT, "fake_reject_images"))("cuLibraryLoadData", "", CUDA_ERROR_INVALID_IMAGE);
  EXPECT_OK(suite_scale_set_fallback(
      [](void*, void*, const int32_t*, int32_t*, int32_t, int32_t) { return 0; }, nullptr));
  std::vector<std::thread> threads;
  threads.reserve(thread_count);
  for (int i = 0; i < thread_count; ++i) threads.emplace_back([&] { EXPECT_OK(scale(stream)); });
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(suite_rt_fallback_count("suite_scale", SUITE_RT_NO_CODE), thread_count);
  EXPECT_EQ(occurrences(take_events(), "reject"), 1);
  suite_rt_unload();
}

TEST_F(Fake, ADriverCodeIsNeverMistakenForALibraryStatus) {
  EXPECT_OK(suite_scale_set_fallback(must_not_run, nullptr));
  fail_next("cuLaunchKernel", SUITE_RT_NO_VARIANT);
  EXPECT_EQ(scale(stream), 999);
  EXPECT_THAT(suite_last_error(), HasSubstr("(1002)"));
}

TEST_F(Fake, ADriverWithoutADeviceCountsAsNone) {
  fail_next("cuInit", CUDA_ERROR_NO_DEVICE);
  for (int call = 0; call < 2; ++call) {
    EXPECT_EQ(scale(stream), SUITE_RT_NO_DRIVER);
    EXPECT_THAT(suite_last_error(), HasSubstr("CUDA_ERROR_NO_DEVICE"));
  }
}

TEST_F(Fake, ScratchIsFreedWhenTheLaunchFails) {
  fail_next("cuLaunchKernel", CUDA_ERROR_LAUNCH_FAILED);
  EXPECT_EQ(suite_copy(stream, x.get(), y.get(), count), CUDA_ERROR_LAUNCH_FAILED);
  EXPECT_THAT(suite_last_error(), HasSubstr("cuLaunchKernel"));
  const std::string events = take_events();
  EXPECT_EQ(occurrences(events, "allocate"), 1);
  EXPECT_EQ(occurrences(events, "free"), 1);
}

TEST_F(Fake, AFailedFillStopsTheLaunch) {
  fail_next("cuMemsetD8Async", CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(suite_sum(stream, x.get(), y.get(), count), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(occurrences(take_events(), "launch"), 0);
}

TEST_F(Fake, AReusedContextAddressIsNotMistakenForItsOldDevice) {
  CUcontext first = nullptr;
  for (const auto& [device, code] : {std::pair{0, "sm_90a"}, {1, "sm_80"}}) {
    CUcontext context = nullptr;
    ASSERT_CU(cuCtxCreate(&context, 0, device));
    if (first == nullptr) first = context;
    ASSERT_EQ(context, first);
    EXPECT_OK(scale(nullptr));
    EXPECT_THAT(take_events(), HasSubstr(code));
    ASSERT_CU(cuCtxDestroy(context));
  }
}

TEST_F(Fake, LoadingAheadLeavesNothingForTheCalls) {
  EXPECT_OK(suite_load(stream));
  EXPECT_GT(occurrences(take_events(), "load"), 4);
  EXPECT_OK(scale(stream));
  EXPECT_OK(suite_copy(stream, x.get(), y.get(), count));
  EXPECT_EQ(occurrences(take_events(), "load"), 0);
}

TEST_F(Fake, ARebindUpdatesInPlaceUnlessTheStepsDiffer) {
  suite_rt_handle* handle = nullptr;
  EXPECT_OK(suite_power_bind(stream, x.get(), 3, 2, y.get(), count, nullptr, 0, &handle));
  take_events();
  EXPECT_OK(suite_power_rebind(handle, y.get(), 5, 2, x.get(), 7, nullptr, 0));
  EXPECT_EQ(occurrences(take_events(), "instantiate"), 0);
  EXPECT_OK(suite_power_rebind(handle, x.get(), 5, 4, y.get(), 7, nullptr, 0));
  EXPECT_EQ(occurrences(take_events(), "instantiate"), 1);
  suite_rt_destroy(handle);
}

TEST_F(Fake, AHandleOutlivesEachFailureOfARebind) {
  suite_rt_handle* handle = nullptr;
  EXPECT_OK(suite_power_bind(stream, x.get(), 3, 2, y.get(), count, nullptr, 0, &handle));
  for (const char* function : {"cuMemAlloc_v2", "cuStreamBeginCapture_v2", "cuLaunchKernel",
                               "cuGraphInstantiateWithFlags"}) {
    fail_next(function, CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT_EQ(suite_power_rebind(handle, x.get(), 2, 4, y.get(), count, nullptr, 0),
              CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT_THAT(suite_last_error(), HasSubstr(function));
    EXPECT_OK(suite_rt_run(handle, stream));
    EXPECT_EQ(y.read(stream), multiples_of(9));
  }
  suite_rt_destroy(handle);
}
