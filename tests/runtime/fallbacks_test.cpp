// Tests fallbacks and switches, on the fake driver or a real one.
#include <atomic>
#include <thread>

#include "fixture.hpp"

namespace {

constexpr int fallback_status = 42;

int remember_factor(void* user, void* /*stream*/, const int32_t* /*x*/, int32_t* /*y*/,
                    int32_t factor, int32_t /*n*/) {
  *static_cast<int*>(user) = factor;
  return fallback_status;
}

template <int number>
int matches_its_user(void* user, void* /*stream*/, const int32_t* /*x*/, int32_t* /*y*/,
                     int32_t /*factor*/, int32_t /*n*/) {
  return *static_cast<int*>(user) == number ? 0 : 1;
}

}  // namespace

TEST_F(Runtime, TheFallbackTakesWhatNoVariantDoes) {
  int seen = 0;
  EXPECT_OK(suite_scale_set_fallback(remember_factor, &seen));
  EXPECT_OK(scale(stream, 3));
  EXPECT_EQ(scale(stream, 4, -1), SUITE_RT_INVALID_ARGUMENT);
  EXPECT_EQ(suite_scale_supported(stream, x.get(), y.get(), 13, count), SUITE_RT_NO_VARIANT);
  EXPECT_EQ(seen, 0);

  EXPECT_EQ(scale(stream, 13), fallback_status);
  EXPECT_EQ(seen, 13);
  EXPECT_EQ(suite_rt_fallback_count("suite_scale", SUITE_RT_NO_VARIANT), 1);
  EXPECT_EQ(suite_rt_fallback_count("suite_scale", SUITE_RT_DISABLED), 0);
  EXPECT_EQ(suite_rt_fallback_count("all", 0), 1);

  EXPECT_OK(suite_scale_set_fallback(nullptr, nullptr));
  EXPECT_EQ(scale(stream, 13), SUITE_RT_NO_VARIANT);
}

TEST_F(Runtime, AFunctionSwitchesOneEntryPointOffAndOn) {
  EXPECT_OK(suite_rt_set_enabled("suite_scale", false));
  EXPECT_EQ(scale(stream), SUITE_RT_DISABLED);
  EXPECT_EQ(y.read(stream), poisoned());
  EXPECT_OK(suite_sum_supported(stream, x.get(), y.get(), count));

  int seen = 0;
  EXPECT_OK(suite_scale_set_fallback(remember_factor, &seen));
  EXPECT_EQ(scale(stream), fallback_status);
  EXPECT_EQ(suite_rt_fallback_count(nullptr, SUITE_RT_DISABLED), 1);

  EXPECT_OK(suite_rt_set_enabled("all", true));
  EXPECT_OK(scale(stream));
  EXPECT_EQ(suite_rt_set_enabled("scale", true), SUITE_RT_INVALID_ARGUMENT);
  EXPECT_THAT(suite_last_error(), testing::HasSubstr("no entry point `scale`"));
}

TEST_F(Runtime, TheEnvironmentSwitchesOffExactlyThoseItNames) {
  setenv("PRECAST_DISABLE", "other_scale, suite_sum,suite_scal", 1);
  EXPECT_EQ(suite_sum(stream, x.get(), y.get(), count), SUITE_RT_DISABLED);
  EXPECT_OK(scale(stream));
  EXPECT_OK(suite_rt_set_enabled("suite_sum", true));
  EXPECT_OK(suite_sum(stream, x.get(), y.get(), count));
  EXPECT_CU(cuStreamSynchronize(stream));
}

TEST_F(Runtime, NothingIsPrintedUnasked) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(scale(stream, 13), SUITE_RT_NO_VARIANT);
  EXPECT_OK(suite_scale(stream, x.get() + 1, y.get(), 3, 0));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(Runtime, TheLogSaysWhy) {
  setenv("PRECAST_LOG", "1", 1);
  int seen = 0;
  EXPECT_OK(suite_scale_set_fallback(remember_factor, &seen));
  testing::internal::CaptureStderr();
  EXPECT_OK(scale(stream, 3, 0));
  EXPECT_EQ(scale(stream, 13), fallback_status);
  EXPECT_OK(suite_scale(stream, x.get() + 1, y.get(), 3, 0));
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_EQ(std::count(log.begin(), log.end(), '\n'), 2);
  EXPECT_THAT(
      log, testing::HasSubstr("running the fallback: no variant accepts the call: factor != 13"));
  EXPECT_THAT(log, testing::HasSubstr("because aligned(x, 16) is false"));
}

TEST_F(Runtime, AFallbackNeverGetsAnothersPointer) {
  int one = 1;
  int two = 2;
  std::atomic<bool> is_done = false;
  EXPECT_OK(suite_scale_set_fallback(matches_its_user<1>, &one));
  std::thread swapper([&] {
    while (!is_done) {
      suite_scale_set_fallback(matches_its_user<2>, &two);
      suite_scale_set_fallback(matches_its_user<1>, &one);
    }
  });
  constexpr int calls = 20000;
  int mismatches = 0;
  for (int i = 0; i < calls; ++i) mismatches += scale(stream, 13);
  is_done = true;
  swapper.join();
  EXPECT_EQ(mismatches, 0);
  EXPECT_EQ(suite_rt_fallback_count("suite_scale", 0), calls);
}
