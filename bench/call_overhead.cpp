// What a call costs over a driver that does nothing, beside calling that driver directly.
#include <bench.h>
#include <benchmark/benchmark.h>
#include <choice.h>
#include <cuda.h>

#include <array>
#include <random>
#include <string>

namespace {

alignas(16) std::array<float, 4> memory;
constexpr int variant_count = 64;

template <typename Call>
void measure(benchmark::State& state, const Call& call) {
  // Only the library that was called has an error to report.
  if (call() != 0)
    state.SkipWithError((std::string(bench_last_error()) + choice_last_error()).c_str());
  for (const auto& iteration : state) {
    (void)iteration;
    benchmark::DoNotOptimize(call());
  }
}

// An order that a branch predictor cannot learn.
template <typename Call>
void measure_at_random(benchmark::State& state, const Call& call) {
  std::vector<int> keys(size_t{1} << 16U);
  std::mt19937 random(1);  // NOLINT(cert-*,*-seed): the same order in every run
  for (int& key : keys) key = static_cast<int>(random() % variant_count);
  uint16_t next = 0;
  measure(state, [&] { return call(keys[next++]); });
}

int32_t* out() { return reinterpret_cast<int32_t*>(memory.data()); }

void bare_driver(benchmark::State& state) {
  measure(state,
          [] { return cuLaunchKernel(nullptr, 1, 1, 1, 128, 1, 1, 0, nullptr, nullptr, nullptr); });
}

void precast_call(benchmark::State& state) {
  measure(state, [] { return bench_scale(nullptr, memory.data(), memory.data(), 2, 1024); });
}

void precast_call_missing_a_hint(benchmark::State& state) {
  measure(state, [] { return bench_scale(nullptr, memory.data(), memory.data(), 2, 1023); });
}

void one_variant(benchmark::State& state) {
  measure(state, [] { return choice_single(nullptr, out()); });
}

void last_of_64_specialisations(benchmark::State& state) {
  measure(state, [] { return choice_specialised(nullptr, out(), variant_count - 1); });
}

void any_of_64_specialisations(benchmark::State& state) {
  measure_at_random(state, [](int key) { return choice_specialised(nullptr, out(), key); });
}

void last_of_64_conditions(benchmark::State& state) {
  measure(state, [] { return choice_conditional(nullptr, out(), 100 * (variant_count - 1)); });
}

void any_of_64_conditions(benchmark::State& state) {
  measure_at_random(state, [](int key) { return choice_conditional(nullptr, out(), 100 * key); });
}

}  // namespace

BENCHMARK(bare_driver);
BENCHMARK(precast_call);
BENCHMARK(precast_call_missing_a_hint);
BENCHMARK(one_variant);
BENCHMARK(last_of_64_specialisations);
BENCHMARK(any_of_64_specialisations);
BENCHMARK(last_of_64_conditions);
BENCHMARK(any_of_64_conditions);
BENCHMARK_MAIN();
