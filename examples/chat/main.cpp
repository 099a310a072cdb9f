// Continues a text greedily, and prints the ids of the new tokens.
//
//   precast build
//   c++ -std=c++17 main.cpp -Ibuild/include build/lib/liblm.a -lcuda -ldl -o main
//   ./main CHECKPOINT COUNT TOKEN...
#include <cuda.h>

#include <chrono>
#include <iostream>
#include <numeric>
#include <vector>

#include "lm.hpp"

namespace {

void check(CUresult status) {
  if (status != CUDA_SUCCESS) throw std::runtime_error("CUDA error " + std::to_string(status));
}

// The memory lasts until the program ends.
template <typename Element>
Element* allocate(int64_t count) {
  CUdeviceptr address = 0;
  check(cuMemAlloc(&address, static_cast<size_t>(count) * sizeof(Element)));
  return reinterpret_cast<Element*>(address);
}

template <typename Element>
Element* upload(const std::vector<Element>& values) {
  auto* copy = allocate<Element>(static_cast<int64_t>(values.size()));
  check(cuMemcpyHtoD(reinterpret_cast<CUdeviceptr>(copy), values.data(),
                     values.size() * sizeof(Element)));
  return copy;
}

void generate(const char* checkpoint, int32_t count, const std::vector<int32_t>& prompt) {
  const auto model = lm::chat_open(nullptr, checkpoint);
  const auto length = static_cast<int32_t>(prompt.size());
  const int64_t pages = (length + count) / LM_CHAT_PAGE_TOKENS + 2;
  std::vector<int32_t> own_pages(static_cast<size_t>(pages));
  std::iota(own_pages.begin(), own_pages.end(), 0);

  using Vector = lm::rt::Tensor<int32_t, 1>;
  const lm::rt::Tensor<lm::rt::bf16, 2> cache(allocate<lm::rt::bf16>(pages * LM_CHAT_PAGE_ELEMENTS),
                                              {pages, LM_CHAT_PAGE_ELEMENTS});
  const lm::rt::Tensor<const int32_t, 2> table(upload(own_pages), {1, pages});
  auto* scores = allocate<float>(LM_CHAT_VOCABULARY);
  auto* token = allocate<int32_t>(1);
  auto* known = upload<int32_t>({0});
  const lm::rt::Tensor<float, 2> logits(scores, {1, LM_CHAT_VOCABULARY});
  const Vector position(known, {1});

  // Tokens and positions stay on the device, so the same two graphs serve every step.
  const lm::rt::Bound decode =
      lm::chat_decode_bind(nullptr, model, {token, {1}}, position, table, cache, logits);
  const lm::rt::Bound sample = lm::chat_sample_bind(
      nullptr, model, {scores, {1, LM_CHAT_VOCABULARY}}, /*temperature=*/{upload<float>({0}), {1}},
      /*top_k=*/{upload<int32_t>({0}), {1}}, /*top_p=*/{upload<float>({1}), {1}},
      /*seeds=*/{upload<int64_t>({0}), {1}}, {known, {1}}, {token, {1}});
  auto* generated = allocate<int32_t>(count);

  lm::chat_prefill(nullptr, model, {upload(prompt), {length}}, {upload<int32_t>({length}), {1}},
                   position, table, cache, logits);
  check(cuCtxSynchronize());
  const auto start = std::chrono::steady_clock::now();
  for (int32_t step = 0; step < count; ++step) {
    if (step > 0) decode.run(nullptr);
    sample.run(nullptr);
    check(cuMemcpyDtoDAsync(reinterpret_cast<CUdeviceptr>(generated + step),
                            reinterpret_cast<CUdeviceptr>(token), sizeof(int32_t), nullptr));
  }
  std::vector<int32_t> tokens(static_cast<size_t>(count));
  check(cuMemcpyDtoH(tokens.data(), reinterpret_cast<CUdeviceptr>(generated),
                     tokens.size() * sizeof(int32_t)));
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  for (const int32_t each : tokens) std::cout << each << '\n';
  std::cerr << count / seconds.count() << " tokens a second\n";
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4 || std::stoi(argv[2]) < 1)
    throw std::runtime_error("usage: main CHECKPOINT COUNT TOKEN...");
  std::vector<int32_t> prompt;
  for (int i = 3; i < argc; ++i) prompt.push_back(std::stoi(argv[i]));
  CUcontext context = nullptr;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  generate(argv[1], std::stoi(argv[2]), prompt);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
