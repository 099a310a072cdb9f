#include "tune/workbench.hpp"

#include <runtime/arithmetic.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "base/hash.hpp"
#include "languages/constants.hpp"

namespace precast::tune {
namespace {

constexpr size_t guard_bytes = 4096;
constexpr char guard_byte = 0x45;  // as floats, small enough that a stray addition shows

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

std::string Binaries::read(std::string_view kind, const std::string& digest) const {
  const fs::path path = folder_ / kind / fs::path(digest).filename();
  std::string bytes = try_read_file(path).value_or("");
  if (sha256(bytes) != digest)
    throw failure(display_path(path) + " is missing or damaged", "prepare it again");
  return bytes;
}

void* Binaries::function_of(const std::string& digest) {
  auto& [image, function] = loaded_[digest];
  if (function == nullptr) function = gpu_.load(facts_of(digest), image = read("images", digest));
  return function;
}

Arena::Arena(Gpu& gpu, Binaries& binaries, const Json& contest)
    : gpu_(gpu),
      binaries_(binaries),
      facts_{{"sm_count", expr::Expr::integer(gpu.facts().sm_count)},
             {"shared_memory", expr::Expr::integer(gpu.facts().shared_bytes)}} {
  for (const auto& [name, spec] : contest.at("buffers").items()) {
    Buffer& buffer = buffers_[name] = {.bytes = count_of(spec.at("bytes")),
                                       .has_values = spec.contains("sample")};
    buffer.address = allocate(buffer.bytes + guard_bytes);
    gpu_.fill(buffer.address, buffer.bytes, 1, UINT8_MAX);
    gpu_.fill(buffer.address + buffer.bytes, guard_bytes, 1, guard_byte);
    if (!buffer.has_values) continue;
    const std::string sample = binaries.read("inputs", spec["sample"]);
    gpu_.upload(buffer.address, std::string_view(sample).substr(0, buffer.bytes));
    for (size_t done = sample.size(); done > 0 && done < buffer.bytes; done *= 2)
      gpu_.copy(buffer.address + done, buffer.address, std::min(done, buffer.bytes - done));
  }
}

Arena::~Arena() {
  if (std::uncaught_exceptions() > 0) return;  // freeing would wait for a kernel that hangs
  for (const uint64_t address : allocations_) gpu_.release(address);
}

uint64_t Arena::allocate(size_t bytes) { return allocations_.emplace_back(gpu_.allocate(bytes)); }

expr::Value Arena::value_of(const Json& number) const {
  if (!number.is_string()) return languages::value_of_constant(number).value_or(int64_t{0});
  return expr::resolve_constant(expr::parse(Text::standalone("the plan", number)), facts_);
}

uint64_t Arena::count_of(const Json& number) const {
  return static_cast<uint64_t>(std::get<int64_t>(value_of(number)));
}

uint64_t Arena::address_of(const Json& place, const Addresses& scratch) const {
  const std::string name = place.at("buffer");
  return (scratch.contains(name) ? scratch.at(name) : buffers_.at(name).address) +
         count_of(place.at("offset"));
}

void Arena::begin_stage(const Json& stage) {
  written_.clear();
  for (const Json& entrant : stage.at("entrants")) {
    for (const Json& step : entrant.value("steps", Json::array())) {
      for (const std::string name : step.at("writes")) {
        if (buffers_.contains(name)) written_.insert(name);
      }
      for (const Json& argument : step.value("arguments", Json::array())) {
        const auto buffer = buffers_.find(argument.value("buffer", ""));
        if (buffer != buffers_.end()) buffer->second.type = data_type(argument.value("type", ""));
      }
    }
  }
  for (const std::string& name : written_) {
    Buffer& buffer = buffers_.at(name);
    if (!buffer.has_values) continue;
    if (buffer.backup == 0) buffer.backup = allocate(buffer.bytes);
    gpu_.copy(buffer.backup, buffer.address, buffer.bytes);
  }
}

void Arena::end_stage() {
  for (const std::string& name : written_) buffers_.at(name).has_values = true;
}

bool Arena::admits(const Json& entrant) const {
  const auto fits = [&](const Json& step) {
    return !step.contains("kernel") ||
           binaries_.facts_of(step["kernel"]).at("shared_bytes") <= gpu_.facts().shared_bytes;
  };
  const Json& steps = entrant.at("steps");
  return value_of(entrant.at("guard")) == expr::Value(true) &&
         std::all_of(steps.begin(), steps.end(), fits);
}

Work Arena::prepare_launch(const Json& step, const Addresses& scratch) {
  auto slots = std::make_shared<std::vector<RtTensorMap>>(step.at("arguments").size());
  std::vector<void*> parameters;
  for (const Json& argument : step["arguments"]) {
    RtTensorMap& slot = slots->at(parameters.size());
    parameters.push_back(&slot);
    if (!argument.contains("box")) {
      slot.words[0] = argument.contains("buffer") ? address_of(argument, scratch)
                                                  : bits_of(value_of(argument.at("value")),
                                                            *data_type(argument.value("type", "")));
      continue;
    }
    std::vector<uint64_t> shape;
    std::vector<uint64_t> strides;
    std::vector<uint32_t> box;
    for (size_t axis = argument["box"].size(); axis-- > 0;) {
      shape.push_back(count_of(argument.at("shape").at(axis)));
      strides.push_back(count_of(argument.at("stride_bytes").at(axis)));
      box.push_back(argument["box"][axis]);
    }
    gpu_.encode(slot, address_of(argument, scratch), shape, strides, box, argument.at("encoding"));
  }
  std::array<uint32_t, 3> grid{};
  for (size_t axis = 0; axis < grid.size(); ++axis)
    grid.at(axis) = static_cast<uint32_t>(count_of(step.at("grid").at(axis)));
  return [this, slots, parameters, grid, function = binaries_.function_of(step.at("kernel")),
          &facts = binaries_.facts_of(step["kernel"])]() mutable {
    gpu_.launch(function, facts, grid, parameters.data());
  };
}

Work Arena::prepare(const Json& entrant) {
  Addresses scratch;
  for (const auto& [name, spec] : entrant.at("scratch").items())
    scratch[name] = allocate(count_of(spec.at("bytes")));
  std::vector<Work> steps;
  for (const Json& step : entrant.at("steps")) {
    if (step.contains("fill")) {
      steps.emplace_back(
          [this, to = address_of(step["fill"], scratch), count = count_of(step.at("count")),
           &step] { gpu_.fill(to, count, step.at("element_bytes"), step.at("pattern")); });
    } else if (step.contains("copy")) {
      steps.emplace_back([this, to = address_of(step["copy"], scratch),
                          from = address_of(step.at("from"), scratch),
                          bytes = count_of(step.at("bytes"))] { gpu_.copy(to, from, bytes); });
    } else {
      steps.push_back(prepare_launch(step, scratch));
    }
  }
  return [steps] {
    for (const Work& step : steps) step();
  };
}

void Arena::restore(bool poisons) const {
  for (const std::string& name : written_) {
    const Buffer& buffer = buffers_.at(name);
    if (buffer.has_values) gpu_.copy(buffer.address, buffer.backup, buffer.bytes);
    if (!poisons) continue;
    if (!buffer.has_values) gpu_.fill(buffer.address, buffer.bytes, 1, UINT8_MAX);
    gpu_.fill(buffer.address + buffer.bytes, guard_bytes, 1, guard_byte);
  }
}

// A large buffer is read in pieces that reach both of its ends, and fall anywhere in a row.
Outcome Arena::outcome() const {
  constexpr size_t piece_count = 127;
  constexpr size_t piece_bytes = 4096;
  Outcome outcome;
  for (const std::string& name : written_) {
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
        outcome.emplace_back(Sample{{}, type.kind != DataType::Kind::floating}).values;
    for (size_t at = 0; at + type.bytes <= data.size(); at += type.bytes)
      values.push_back(number_at(&data[at], type));
  }
  return outcome;
}

bool Arena::are_guards_whole() const {
  return std::all_of(written_.begin(), written_.end(), [&](const std::string& name) {
    const Buffer& buffer = buffers_.at(name);
    return gpu_.download(buffer.address + buffer.bytes, guard_bytes) ==
           std::string(guard_bytes, guard_byte);
  });
}

}  // namespace precast::tune
