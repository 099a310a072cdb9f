// Runs the layer over one sequence twice: whole, and then in pieces of changing length followed by
// single tokens, as an engine would. The cache makes the two agree.
#include <cuda.h>
#include <decoder.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <vector>

namespace {

constexpr size_t width = 512;
constexpr size_t inner = 1408;
constexpr int32_t length = 300;

void check(int status) {
  if (status == 0) return;
  (void)std::fprintf(stderr, "status %d: %s\n", status, decoder_last_error());
  std::exit(1);
}

// bf16 values on the device, spread evenly about `centre`.
uint16_t* make_tensor(size_t count, float centre, float spread) {
  static std::mt19937 generator(1);  // NOLINT(cert-msc*): every run is to be the same
  std::uniform_real_distribution<float> draw(centre - spread, centre + spread);
  std::vector<uint16_t> values(count);
  for (uint16_t& value : values) {
    const float number = draw(generator);
    uint32_t bits = 0;
    std::memcpy(&bits, &number, sizeof bits);
    value = static_cast<uint16_t>(bits >> 16);
  }
  CUdeviceptr address = 0;
  check(cuMemAlloc(&address, count * 2));
  check(cuMemcpyHtoD(address, values.data(), count * 2));
  return reinterpret_cast<uint16_t*>(address);
}

std::vector<float> read_tensor(const uint16_t* tensor, size_t count) {
  std::vector<uint16_t> values(count);
  check(cuMemcpyDtoH(values.data(), reinterpret_cast<CUdeviceptr>(tensor), count * 2));
  std::vector<float> numbers(count);
  for (size_t i = 0; i < count; ++i) {
    const uint32_t bits = uint32_t{values[i]} << 16;
    std::memcpy(&numbers[i], &bits, sizeof bits);
  }
  return numbers;
}

}  // namespace

int main() {
  CUcontext context = nullptr;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  const uint16_t* norm = make_tensor(width, 1, 0.1F);
  const uint16_t* qkv = make_tensor(3 * width * width, 0, 0.08F);
  const uint16_t* out = make_tensor(width * width, 0, 0.08F);
  const uint16_t* gate_up = make_tensor(2 * inner * width, 0, 0.08F);
  const uint16_t* down = make_tensor(width * inner, 0, 0.05F);
  const uint16_t* x = make_tensor(length * width, 0, 1);
  uint16_t* whole = make_tensor(length * width, 0, 0);
  uint16_t* pieces = make_tensor(length * width, 0, 0);

  // One workspace serves every length up to the longest.
  size_t bytes = 0;
  check(decoder_layer_workspace_max(length, length, &bytes));
  uint16_t* workspace = make_tensor(bytes / 2, 0, 0);

  uint16_t* keys = make_tensor(length * width, 0, 0);
  uint16_t* values = make_tensor(length * width, 0, 0);
  check(decoder_layer(nullptr, x, keys, values, 0, norm, qkv, out, norm, gate_up, down, whole,
                      length, length, workspace, bytes));

  keys = make_tensor(length * width, 0, 0);
  values = make_tensor(length * width, 0, 0);
  int32_t start = 0;
  for (const int32_t tokens : {129, 64, 7, 90}) {
    const size_t at = static_cast<size_t>(start) * width;
    check(decoder_layer(nullptr, x + at, keys, values, start, norm, qkv, out, norm, gate_up, down,
                        pieces + at, tokens, length, workspace, bytes));
    start += tokens;
  }

  // A bound call is one graph launch. Rebinding it for each position updates that graph.
  decoder_rt_handle* step = nullptr;
  check(decoder_layer_bind(nullptr, x, keys, values, start, norm, qkv, out, norm, gate_up, down,
                           pieces, 1, length, workspace, bytes, &step));
  for (; start < length; ++start) {
    const size_t at = static_cast<size_t>(start) * width;
    check(decoder_layer_rebind(step, x + at, keys, values, start, norm, qkv, out, norm, gate_up,
                               down, pieces + at, 1, length, workspace, bytes));
    check(decoder_rt_run(step, nullptr));
  }
  decoder_rt_destroy(step);

  const std::vector<float> expected = read_tensor(whole, length * width);
  const std::vector<float> actual = read_tensor(pieces, length * width);
  size_t agreeing = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const bool is_near =
        std::abs(actual[i] - expected[i]) <= 0.03F * std::max(1.0F, std::abs(expected[i]));
    agreeing += is_near ? 1U : 0U;
  }
  std::printf("%zu of %zu values agree, with a workspace of %zu bytes\n", agreeing, expected.size(),
              bytes);
  return agreeing == expected.size() ? 0 : 1;
}
