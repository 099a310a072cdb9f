#include "tune/case_buffers.hpp"

#include <runtime/arithmetic.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "base/match.hpp"

namespace precast::tune {
namespace {

constexpr size_t guard_bytes = 4096;
// Read as floats, these bytes are small enough that a stray addition changes them.
constexpr char guard_byte = 0x45;

uint64_t bits_of(const expr::Value& value, const DataType& type) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? 1 : 0;
  if (const auto* integer = std::get_if<int64_t>(&value)) return static_cast<uint64_t>(*integer);
  const double real = std::get<double>(value);
  if (type.bytes == 8) return std::bit_cast<uint64_t>(real);
  if (type.bytes == 4) return std::bit_cast<uint32_t>(static_cast<float>(real));
  return type.name == "fp16" ? rt_to_fp16(real) : rt_to_bf16(real);
}

double number_at(const char* place, const DataType& type) {
  uint64_t bits = 0;
  std::memcpy(&bits, place, type.bytes);
  if (type.kind != DataType::Kind::floating) return static_cast<double>(bits);
  if (type.bytes == 8) return std::bit_cast<double>(bits);
  if (type.bytes == 4 || type.name == "bf16")
    return std::bit_cast<float>(static_cast<uint32_t>(bits << (32 - (8 * type.bytes))));
  const uint32_t width = (8 * type.bytes) - 1;
  const uint32_t fraction = type.bytes == 2 ? 10 : type.name.starts_with("fp8e5") ? 2 : 3;
  const uint64_t size = bits & ((1U << width) - 1);
  if (size == (1U << width) - 1) return NAN;
  const auto exponent = static_cast<int>(size >> fraction);
  const auto mantissa =
      static_cast<double>((size & ((1U << fraction) - 1)) | (exponent > 0 ? 1U << fraction : 0));
  const int bias = (1 << (width - fraction - 1)) - 1;
  return std::ldexp(size == bits ? mantissa : -mantissa,
                    std::max(exponent, 1) - bias - static_cast<int>(fraction));
}

}  // namespace

CaseBuffers::CaseBuffers(Gpu& gpu, Launcher& launcher, const planned::Case& tuning_case,
                         const fs::path& bundle)
    : gpu_(gpu),
      launcher_(launcher),
      device_facts_{{"sm_count", expr::Expr::integer(gpu.facts().sm_count)},
                    {"shared_memory", expr::Expr::integer(gpu.facts().shared_bytes)}} {
  for (const auto& [name, spec] : tuning_case.buffers) {
    Buffer& buffer =
        buffers_[name] = {.bytes = count_of(spec.bytes), .has_values = !spec.sample.empty()};
    buffer.address = allocate(buffer.bytes + guard_bytes);
    launcher_.fill(buffer.address, buffer.bytes, 1, UINT8_MAX);
    launcher_.fill(buffer.address + buffer.bytes, guard_bytes, 1, guard_byte);
    if (!buffer.has_values) continue;
    const std::string sample = read_bundle_file(bundle, "inputs", spec.sample);
    gpu_.upload(buffer.address, std::string_view(sample).substr(0, buffer.bytes));
    // A sample that is shorter than its buffer is repeated, by doubling.
    for (size_t done = sample.size(); done > 0 && done < buffer.bytes; done *= 2)
      launcher_.copy(buffer.address + done, buffer.address, std::min(done, buffer.bytes - done));
  }
}

CaseBuffers::~CaseBuffers() {
  if (std::uncaught_exceptions() > 0) return;  // freeing would wait for a kernel that hangs
  for (const uint64_t address : allocations_) gpu_.release(address);
}

uint64_t CaseBuffers::allocate(size_t bytes) {
  return allocations_.emplace_back(gpu_.allocate(bytes));
}

expr::Value CaseBuffers::value_of(const planned::Number& number) const {
  return match(
      number, [](bool flag) { return expr::Value(flag); },
      [](int64_t integer) { return expr::Value(integer); },
      [](const messages::Float& real) {
        return expr::Value(std::strtod(real.text.c_str(), nullptr));
      },
      [&](const std::string& text) {
        return expr::resolve_constant(expr::parse(Text::standalone("the plan", text)),
                                      device_facts_);
      });
}

uint64_t CaseBuffers::count_of(const planned::Number& number) const {
  return static_cast<uint64_t>(std::get<int64_t>(value_of(number)));
}

uint64_t CaseBuffers::address_of(const planned::Address& address, const Addresses& scratch) const {
  const std::string& name = address.buffer;
  return (scratch.contains(name) ? scratch.at(name) : buffers_.at(name).address) +
         count_of(address.offset);
}

ArgumentValue CaseBuffers::value_of(const planned::Argument& argument,
                                    const Addresses& scratch) const {
  const auto counts_of = [&](const std::vector<planned::Number>& numbers) {
    std::vector<uint64_t> counts;
    for (const planned::Number& number : numbers) counts.push_back(count_of(number));
    return counts;
  };
  return match(
      argument,
      [&](const planned::Scalar& scalar) -> ArgumentValue {
        return bits_of(value_of(scalar.value), *data_type(scalar.type));
      },
      [&](const planned::Pointer& pointer) -> ArgumentValue {
        return address_of({pointer.buffer, pointer.offset}, scratch);
      },
      [&](const planned::TensorMap& map) -> ArgumentValue {
        return TensorMapValue{.base = address_of({map.buffer, map.offset}, scratch),
                              .shape = counts_of(map.shape),
                              .stride_bytes = counts_of(map.stride_bytes),
                              .box = map.box,
                              .data_type = map.data_type,
                              .swizzle = map.swizzle,
                              .fill = map.fill};
      },
      [&](const planned::Struct& whole) -> ArgumentValue {
        std::string bytes(whole.bytes, '\0');
        for (const auto& [offset, field] : whole.fields) {
          const uint64_t bits = std::get<uint64_t>(value_of(field, scratch));
          const auto* scalar = std::get_if<planned::Scalar>(&field);
          const size_t size = scalar != nullptr ? data_type(scalar->type)->bytes : sizeof bits;
          bytes.replace(offset, size, std::bit_cast<std::array<char, 8>>(bits).data(), size);
        }
        return bytes;
      });
}

// A buffer has no type of its own. Its values are compared as the type that a kernel uses.
void CaseBuffers::note_element_type(const planned::Argument& argument) {
  const auto note = [&](const std::string& name, const std::string& type) {
    if (buffers_.contains(name)) buffers_.at(name).type = data_type(type);
  };
  match(
      argument, [](const planned::Scalar&) {},
      [&](const planned::Pointer& pointer) { note(pointer.buffer, pointer.type); },
      [&](const planned::TensorMap& map) { note(map.buffer, map.type); },
      [&](const planned::Struct& whole) {
        for (const planned::Field& field : whole.fields) note_element_type(field.value);
      });
}

void CaseBuffers::begin_launch(const planned::LaunchCandidates& launch) {
  outputs_.clear();
  for (const planned::Candidate& candidate : launch.candidates) {
    for (const std::string& name : candidate.writes) {
      if (buffers_.contains(name)) outputs_.insert(name);
    }
    for (const planned::Launch* step : launches_of(candidate)) {
      for (const planned::Argument& argument : step->arguments) note_element_type(argument);
    }
  }
  for (const std::string& name : outputs_) {
    Buffer& buffer = buffers_.at(name);
    if (!buffer.has_values) continue;
    if (buffer.backup == 0) buffer.backup = allocate(buffer.bytes);
    launcher_.copy(buffer.backup, buffer.address, buffer.bytes);
  }
}

void CaseBuffers::end_launch() {
  for (const std::string& name : outputs_) buffers_.at(name).has_values = true;
}

bool CaseBuffers::suits_gpu(const planned::Candidate& candidate) const {
  const auto fits = [&](const planned::Launch* launch) {
    return std::cmp_less_equal(launcher_.kernel(launch->kernel).shared_bytes,
                               gpu_.facts().shared_bytes);
  };
  const std::vector<const planned::Launch*> launches = launches_of(candidate);
  return candidate.guard && value_of(*candidate.guard) == expr::Value(true) &&
         std::all_of(launches.begin(), launches.end(), fits);
}

Work CaseBuffers::prepare_step(const planned::Step& step, const Addresses& scratch) {
  return match(
      step,
      [&](const planned::Launch& launch) -> Work {
        std::array<int64_t, 3> grid{};
        for (size_t axis = 0; axis < grid.size(); ++axis)
          grid.at(axis) = std::get<int64_t>(value_of(launch.grid.at(axis)));
        std::vector<ArgumentValue> arguments;
        for (const planned::Argument& argument : launch.arguments)
          arguments.push_back(value_of(argument, scratch));
        return launcher_.prepare_launch(launch.kernel, grid, arguments);
      },
      [&](const planned::Fill& fill) -> Work {
        const uint64_t address = address_of(fill.address, scratch);
        const uint64_t count = count_of(fill.count);
        return [this, address, count, fill] {
          launcher_.fill(address, count, fill.element_bytes, fill.pattern);
        };
      },
      [&](const planned::Copy& copy) -> Work {
        const uint64_t to = address_of(copy.destination, scratch);
        const uint64_t from = address_of(copy.source, scratch);
        const uint64_t bytes = count_of(copy.bytes);
        return [this, to, from, bytes] { launcher_.copy(to, from, bytes); };
      });
}

Work CaseBuffers::prepare(const planned::Candidate& candidate) {
  Addresses scratch;
  for (const auto& [name, spec] : candidate.scratch) scratch[name] = allocate(count_of(spec.bytes));
  std::vector<Work> steps;
  for (const planned::Step& step : candidate.steps) steps.push_back(prepare_step(step, scratch));
  return [steps] {
    for (const Work& step : steps) step();
  };
}

void CaseBuffers::restore(bool poisons_outputs) const {
  for (const std::string& name : outputs_) {
    const Buffer& buffer = buffers_.at(name);
    if (buffer.has_values) launcher_.copy(buffer.address, buffer.backup, buffer.bytes);
    if (!poisons_outputs) continue;
    if (!buffer.has_values) launcher_.fill(buffer.address, buffer.bytes, 1, UINT8_MAX);
    launcher_.fill(buffer.address + buffer.bytes, guard_bytes, 1, guard_byte);
  }
}

// A large buffer is read in evenly spaced pieces, which include both of its ends. The number of
// gaps is a prime, so that the pieces do not all start in the same column of a matrix.
OutputSamples CaseBuffers::sample_outputs() const {
  constexpr size_t piece_count = 127;
  constexpr size_t piece_bytes = 4096;
  OutputSamples samples;
  for (const std::string& name : outputs_) {
    const Buffer& buffer = buffers_.at(name);
    const DataType& type = buffer.type != nullptr ? *buffer.type : *data_type("u8");
    const bool is_whole = buffer.bytes <= piece_count * piece_bytes;
    std::string data = is_whole ? gpu_.download(buffer.address, buffer.bytes) : "";
    for (size_t piece = 0; piece <= piece_count && !is_whole; ++piece) {
      const size_t start =
          (buffer.bytes - piece_bytes) * piece / piece_count / type.bytes * type.bytes;
      data += gpu_.download(buffer.address + start, piece_bytes);
    }
    std::vector<double>& values =
        samples.emplace_back(BufferSample{{}, type.kind != DataType::Kind::floating}).values;
    for (size_t at = 0; at + type.bytes <= data.size(); at += type.bytes)
      values.push_back(number_at(&data[at], type));
  }
  return samples;
}

bool CaseBuffers::are_guard_zones_intact() const {
  return std::all_of(outputs_.begin(), outputs_.end(), [&](const std::string& name) {
    const Buffer& buffer = buffers_.at(name);
    return gpu_.download(buffer.address + buffer.bytes, guard_bytes) ==
           std::string(guard_bytes, guard_byte);
  });
}

}  // namespace precast::tune
