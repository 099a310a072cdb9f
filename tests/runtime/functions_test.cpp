// Workspaces and bound calls.
#include <thread>

#include "fixture.hpp"

namespace {

struct Function : Runtime {
  Function() = default;
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;
  ~Function() override { suite_rt_destroy(handle); }

  int power(int times, void* memory, size_t bytes) const {
    return suite_power(stream, x.get(), 3, times, y.get(), count, memory, bytes);
  }
  int bind(void* on, int times, int64_t n = count) {
    return suite_power_bind(on, x.get(), 3, times, y.get(), n, nullptr, 0, &handle);
  }
  int rebind(int factor, int times, int64_t n = count) const {
    return suite_power_rebind(handle, x.get(), factor, times, y.get(), n, nullptr, 0);
  }
  [[nodiscard]] std::vector<int> result_of_run() const {
    EXPECT_OK(suite_rt_run(handle, stream));
    return y.read(stream);
  }

  static constexpr size_t tensor_bytes = count * sizeof(int);
  Buffer workspace{std::vector<int>(size_t{3} * count, poison)};
  suite_rt_handle* handle = nullptr;
};

TEST_F(Function, ThreeTemporariesFitInTheMemoryOfTwo) {
  size_t bytes = 0;
  EXPECT_OK(suite_power_workspace(count, &bytes));
  EXPECT_EQ(bytes, 2 * tensor_bytes);
  EXPECT_OK(power(4, workspace.get(), bytes));
  EXPECT_EQ(y.read(stream), multiples_of(81));
  const std::vector<int> used = workspace.read();
  EXPECT_NE(used.at(2 * count - 1), poison);
  EXPECT_EQ(std::vector(used.end() - count, used.end()), poisoned());
}

TEST_F(Function, TakesItsOwnWorkspaceForNull) {
  EXPECT_OK(power(4, nullptr, 0));
  EXPECT_EQ(y.read(stream), multiples_of(81));
}

TEST_F(Function, CopiesAnInputThatItReturns) {
  EXPECT_OK(power(0, nullptr, 0));
  EXPECT_EQ(y.read(stream), multiples_of(1));
}

TEST_F(Function, RefusesABadWorkspaceBeforeEnqueueing) {
  EXPECT_EQ(power(4, workspace.get(), 2 * tensor_bytes - 1), SUITE_RT_INVALID_ARGUMENT);
  EXPECT_THAT(suite_last_error(),
              testing::HasSubstr("workspace_bytes is 8191, and may be at least 8192"));
  EXPECT_EQ(power(4, workspace.get() + 4, 2 * tensor_bytes), SUITE_RT_INVALID_ARGUMENT);
  EXPECT_EQ(y.read(stream), poisoned());
}

TEST_F(Function, RunsOnlyWhenItsHandleIsRun) {
  EXPECT_OK(bind(stream, 4));
  EXPECT_EQ(y.read(stream), poisoned());
  EXPECT_EQ(result_of_run(), multiples_of(81));
}

TEST_F(Function, RebindsToOtherScalarsSizesAndSteps) {
  EXPECT_OK(bind(stream, 2, 0));
  EXPECT_EQ(result_of_run(), poisoned());
  EXPECT_OK(rebind(3, 2, 16));
  EXPECT_EQ(result_of_run().at(15), 135);
  EXPECT_EQ(y.read().at(16), poison);
  for (const auto& [factor, times, product] :
       {std::array{5, 2, 25}, {2, 4, 16}, {7, 0, 1}, {3, 4, 81}}) {
    EXPECT_OK(rebind(factor, times));
    EXPECT_EQ(result_of_run(), multiples_of(product));
  }
}

TEST_F(Function, ARebindLeavesEarlierRunsAlone) {
  const Buffer other(poisoned());
  EXPECT_OK(suite_power_bind(stream, x.get(), 3, 2, y.get(), count, workspace.get(), tensor_bytes,
                             &handle));
  EXPECT_OK(suite_rt_run(handle, stream));
  EXPECT_OK(
      suite_power_rebind(handle, y.get(), 2, 2, other.get(), count, workspace.get(), tensor_bytes));
  EXPECT_EQ(result_of_run(), multiples_of(9));
  EXPECT_EQ(other.read(), multiples_of(36));
}

TEST_F(Function, AFailedRebindKeepsTheOldCall) {
  EXPECT_EQ(bind(stream, 3), SUITE_RT_NO_VARIANT);
  EXPECT_EQ(handle, nullptr);
  EXPECT_EQ(suite_rt_run(handle, stream), SUITE_RT_INVALID_ARGUMENT);
  EXPECT_OK(bind(stream, 2));
  EXPECT_EQ(rebind(5, 2, count + 1), SUITE_RT_NO_VARIANT);
  EXPECT_THAT(suite_last_error(), testing::HasSubstr("n <= 1024 is false"));
  EXPECT_EQ(rebind(5, 2, -1), SUITE_RT_INVALID_ARGUMENT);
  EXPECT_EQ(result_of_run(), multiples_of(9));
}

TEST_F(Function, AHandleFollowsItsSwitch) {
  EXPECT_OK(bind(stream, 2));
  EXPECT_OK(suite_rt_set_enabled("suite_power", false));
  EXPECT_EQ(suite_rt_run(handle, stream), SUITE_RT_DISABLED);
  EXPECT_EQ(y.read(stream), poisoned());
}

TEST_F(Function, AHandlePassesToAThreadWithNoContext) {
  std::thread([&] { EXPECT_OK(bind(stream, 2)); }).join();
  std::thread([&] {
    EXPECT_OK(rebind(2, 4));
    EXPECT_OK(suite_rt_run(handle, stream));
    EXPECT_CU(cuStreamSynchronize(stream));
    suite_rt_destroy(std::exchange(handle, nullptr));
    EXPECT_EQ(current_context(), nullptr);
  }).join();
  EXPECT_EQ(y.read(stream), multiples_of(16));
}

TEST_F(Function, PlainAndBoundCallsJoinTheCallersCapture) {
  const Buffer other(poisoned());
  ASSERT_CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  EXPECT_OK(bind(stream, 2));
  EXPECT_OK(suite_rt_run(handle, stream));
  EXPECT_OK(suite_power(stream, y.get(), 2, 4, other.get(), count, nullptr, 0));
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  ASSERT_CU(cuStreamEndCapture(stream, &graph));
  EXPECT_EQ(y.read(stream), poisoned());
  ASSERT_CU(cuGraphInstantiateWithFlags(&executable, graph, 0));
  ASSERT_CU(cuGraphLaunch(executable, stream));
  EXPECT_EQ(other.read(stream), multiples_of(9 * 16));
  EXPECT_CU(cuGraphExecDestroy(executable));
  EXPECT_CU(cuGraphDestroy(graph));
}

TEST_F(Function, BindsInAGreenContext) {
  const GreenStream green;
  EXPECT_OK(bind(green.stream, 2));
  EXPECT_OK(rebind(2, 4));
  EXPECT_OK(suite_rt_run(handle, green.stream));
  EXPECT_EQ(y.read(green.stream), multiples_of(16));
  EXPECT_OK(rebind(3, 2));
  EXPECT_EQ(result_of_run(), multiples_of(9));
  EXPECT_EQ(current_context(), primary);
}

}  // namespace
