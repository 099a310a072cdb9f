#include "recorder.hpp"

#include <fmt/format.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <map>

namespace fake {
namespace {

struct Rejection {
  std::string function;
  std::string text;
  int code = 0;
};

struct Log {
  std::mutex mutex;
  Json events = Json::array();
  std::string taken;
  std::map<std::string, int> errors;
  Rejection rejection;
};

// Never destroyed: threads may still call the driver while the process exits.
Log& the_log() {
  static auto* const log = new Log;
  return *log;
}

// These are atomic so that a call's fast path takes no lock here. A lock would hide races from
// TSan.
std::atomic<bool> has_errors = false;
std::atomic<bool> has_pools = true;

}  // namespace

void record(Json event) {
  const std::lock_guard lock(the_log().mutex);
  // A test cannot ask for the events of another process, so they can also go to a file.
  static const char* const path = std::getenv("FAKE_LOG");
  if (path != nullptr) std::ofstream(path, std::ios::app) << event.dump() << "\n";
  the_log().events.push_back(std::move(event));
}

int injected_error(const char* function) {
  if (!has_errors.load(std::memory_order_relaxed)) return 0;
  const std::lock_guard lock(the_log().mutex);
  const auto error = the_log().errors.extract(function);
  has_errors = !the_log().errors.empty();
  return error ? error.mapped() : 0;
}

int rejection_of(const char* function, const std::string& image) {
  const std::lock_guard lock(the_log().mutex);
  const Rejection& rejection = the_log().rejection;
  if (rejection.function != function || image.find(rejection.text) == std::string::npos) return 0;
  the_log().events.push_back({{"kind", "reject"}});
  return rejection.code;
}

bool supports_pools() { return has_pools; }

std::string copy_of_image(const void* image) {
  const auto* bytes = static_cast<const char*>(image);
  if (std::strncmp(bytes, ELFMAG, SELFMAG) != 0) return bytes;
  Elf64_Ehdr header{};
  std::memcpy(&header, image, sizeof header);
  return {bytes, std::max(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                          header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr))};
}

std::vector<std::string> read_arguments(const precast::binary::KernelFacts& facts,
                                        void** parameters) {
  std::vector<std::string> arguments;
  arguments.reserve(facts.parameters.size());
  for (size_t i = 0; i < facts.parameters.size(); ++i) {
    arguments.emplace_back(static_cast<const char*>(parameters[i]), facts.parameters[i].bytes);
  }
  return arguments;
}

Json in_hexadecimal(const std::vector<std::string>& arguments) {
  Json list = Json::array();
  for (const std::string& bytes : arguments) {
    list.push_back(
        fmt::format("{:02x}", fmt::join(std::vector<uint8_t>(bytes.begin(), bytes.end()), "")));
  }
  return list;
}

}  // namespace fake

// Returns the events since the last call, as a JSON list.
extern "C" const char* fake_take_events() {
  const std::lock_guard lock(fake::the_log().mutex);
  fake::the_log().taken = std::exchange(fake::the_log().events, fake::Json::array()).dump();
  return fake::the_log().taken.c_str();
}

extern "C" void fake_fail_next(const char* function, int code) {
  const std::lock_guard lock(fake::the_log().mutex);
  fake::the_log().errors[function] = code;
  fake::has_errors = true;
}

// Makes `function` reject every image that contains `text`, until this is called again. An empty
// function name turns it off.
extern "C" void fake_reject_images(const char* function, const char* text, int code) {
  const std::lock_guard lock(fake::the_log().mutex);
  fake::the_log().rejection = {function, text, code};
}

extern "C" void fake_support_pools(bool is_supported) { fake::has_pools = is_supported; }
