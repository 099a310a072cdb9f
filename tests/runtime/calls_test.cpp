// Tests the status and the effects of a call, on the fake driver or a real one.
#include <thread>

#include "fixture.hpp"

using testing::AllOf;
using testing::HasSubstr;

TEST_F(Runtime, ComputesOnEveryKindOfStream) {
  int factor = 2;
  for (CUstream each : {stream, CUstream{nullptr}, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD}) {
    EXPECT_OK(scale(each, ++factor));
    EXPECT_EQ(y.read(each), multiples_of(factor));
  }
}

TEST_F(Runtime, AMisalignedPointerTakesTheGeneralVariantAndIsCounted) {
  EXPECT_OK(scale(stream));
  EXPECT_EQ(suite_rt_hint_miss_count("suite_scale"), 0);
  EXPECT_EQ(suite_rt_last_missed_hint("suite_scale"), nullptr);

  EXPECT_OK(suite_scale(stream, x.get(), y.get() + 1, 5, count - 1));
  const std::vector<int> values = y.read(stream);
  for (size_t i = 1; i < count; ++i) ASSERT_EQ(values[i], 5 * static_cast<int>(i - 1));
  EXPECT_EQ(suite_rt_hint_miss_count("suite_scale"), 1);
  EXPECT_STREQ(suite_rt_last_missed_hint("suite_scale"), "aligned(y, 16)");
  EXPECT_EQ(suite_rt_hint_miss_count("suite_sum"), 0);
  EXPECT_EQ(suite_rt_hint_miss_count("no_such_entry"), -1);
}

TEST_F(Runtime, AnEmptyGridSucceedsAndWritesNothing) {
  EXPECT_OK(scale(stream, 3, 0));
  EXPECT_OK(suite_scale(stream, nullptr, nullptr, 3, 0));
  EXPECT_OK(suite_count_blocks(stream, y.get(), 0, 70000));
  EXPECT_EQ(y.read(stream), poisoned());
}

TEST_F(Runtime, AnInvalidArgumentIsNamedAndNothingRuns) {
  EXPECT_EQ(scale(stream, 3, -5), SUITE_RT_INVALID_ARGUMENT);
  EXPECT_THAT(suite_last_error(),
              AllOf(HasSubstr("suite_scale(x=0x"), HasSubstr("the size n is -5")));

  EXPECT_EQ(suite_count_blocks(stream, y.get(), 1, 70000), SUITE_RT_INVALID_ARGUMENT);
  EXPECT_THAT(suite_last_error(), HasSubstr("grid y (height) is 70000, and may be at most 65535"));

  EXPECT_EQ(suite_count_blocks(stream, y.get(), int64_t{1} << 31, 1), SUITE_RT_INVALID_ARGUMENT);
  EXPECT_THAT(suite_last_error(), HasSubstr("may be at most 2147483647"));

  EXPECT_EQ(suite_count_blocks(stream, y.get(), INT64_MAX, 1), SUITE_RT_INVALID_ARGUMENT);
  EXPECT_THAT(suite_last_error(), HasSubstr("overflows"));

  // The fill comes first among its steps, and must not have run.
  EXPECT_EQ(suite_sum(stream, x.get(), y.get(), -1), SUITE_RT_INVALID_ARGUMENT);
  EXPECT_EQ(y.read(stream), poisoned());
}

TEST_F(Runtime, ARefusedCallNamesTheCondition) {
  EXPECT_EQ(scale(stream, 13), SUITE_RT_NO_VARIANT);
  EXPECT_THAT(suite_last_error(),
              AllOf(HasSubstr("factor=13"), HasSubstr("factor != 13 is false")));
  EXPECT_EQ(y.read(stream), poisoned());
}

TEST_F(Runtime, SupportedReturnsTheStatusAndLaunchesNothing) {
  EXPECT_OK(suite_scale_supported(stream, x.get(), y.get() + 1, 3, count - 1));
  EXPECT_OK(suite_sum_supported(stream, x.get(), y.get(), count));
  EXPECT_EQ(suite_scale_supported(stream, x.get(), y.get(), 13, count), SUITE_RT_NO_VARIANT);
  EXPECT_EQ(suite_scale_supported(stream, x.get(), y.get(), 3, -1), SUITE_RT_INVALID_ARGUMENT);
  EXPECT_EQ(y.read(stream), poisoned());
  EXPECT_EQ(suite_rt_hint_miss_count(nullptr), 0);
}

TEST_F(Runtime, AHookZeroesBeforeEachLaunch) {
  for (int repeat = 0; repeat < 2; ++repeat) EXPECT_OK(suite_sum(stream, x.get(), y.get(), count));
  EXPECT_EQ(y.read(stream)[0], count * (count - 1) / 2);
  EXPECT_EQ(y.read(stream)[1], poison);
}

TEST_F(Runtime, ScratchComesFromTheStream) {
  EXPECT_OK(suite_copy(stream, x.get(), y.get(), count));
  EXPECT_EQ(y.read(stream), multiples_of(1));
}

TEST_F(Runtime, FirstCallsWorkInsideACapture) {
  const Buffer copy(poisoned());
  const Buffer total(poisoned());
  CUgraph graph = nullptr;
  ASSERT_CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  EXPECT_OK(scale(stream));
  EXPECT_OK(suite_copy(stream, y.get(), copy.get(), count));
  EXPECT_OK(suite_sum(stream, copy.get(), total.get(), count));
  ASSERT_CU(cuStreamEndCapture(stream, &graph));
  EXPECT_EQ(y.read(stream), poisoned());

  CUgraphExec executable = nullptr;
  ASSERT_CU(cuGraphInstantiate(&executable, graph, 0));
  for (int replay = 0; replay < 2; ++replay) ASSERT_CU(cuGraphLaunch(executable, stream));
  EXPECT_EQ(total.read(stream)[0], 3 * count * (count - 1) / 2);
  EXPECT_CU(cuGraphExecDestroy(executable));
  EXPECT_CU(cuGraphDestroy(graph));
}

TEST_F(Runtime, LoadsAheadAndAgainAfterUnloading) {
  EXPECT_OK(suite_load(stream));
  EXPECT_OK(scale(stream, 2));
  EXPECT_EQ(y.read(stream), multiples_of(2));
  suite_rt_unload();
  EXPECT_OK(scale(stream, 4));
  EXPECT_EQ(y.read(stream), multiples_of(4));
}

TEST_F(Runtime, ScratchComesFromANewPoolAfterUnloading) {
  for (const int factor : {2, 3}) {
    const Buffer input(multiples_of(factor));
    EXPECT_OK(suite_copy_supported(stream, input.get(), y.get(), count));
    EXPECT_OK(suite_copy(stream, input.get(), y.get(), count));
    EXPECT_EQ(y.read(stream), multiples_of(factor));
    suite_rt_unload();
  }
}

TEST_F(Runtime, TheLastErrorBelongsToItsThread) {
  EXPECT_STREQ(suite_last_error(), "");
  EXPECT_EQ(scale(stream, 13), SUITE_RT_NO_VARIANT);
  std::thread([&] {
    EXPECT_STREQ(suite_last_error(), "");
    EXPECT_EQ(scale(stream, 3, -1), SUITE_RT_INVALID_ARGUMENT);
  }).join();
  EXPECT_THAT(suite_last_error(), HasSubstr("factor=13"));
}

TEST_F(Runtime, NamesStatusesAndItsVersion) {
  EXPECT_OK(suite_load(stream));
  EXPECT_STREQ(suite_error_string(0), "success");
  EXPECT_STREQ(suite_error_string(CUDA_ERROR_OUT_OF_MEMORY), "CUDA_ERROR_OUT_OF_MEMORY");
  EXPECT_STREQ(suite_error_string(SUITE_RT_NO_CODE), "no code for this device");
  EXPECT_STREQ(suite_error_string(-1), "unknown status");
  EXPECT_EQ(suite_abi_version(), 7);
  EXPECT_EQ(SUITE_RT_ABI_VERSION, 7);
}
