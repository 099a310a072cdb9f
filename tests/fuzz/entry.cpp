// libFuzzer's entry point. PRECAST_FUZZ_TARGET chooses the target, so that one program holds all.
#include <array>
#include <cstdint>
#include <map>

#include "base/error.hpp"
#include "base/strings.hpp"
#include "targets.hpp"

namespace precast::fuzz {
namespace {

// Each result of a target sets one of these counters, and libFuzzer keeps an input that sets a new
// one. That guides it even where the parsers were compiled without coverage.
[[gnu::section("__libfuzzer_extra_counters"), gnu::used,
  gnu::aligned(64)]] std::array<uint8_t, 4096> summary_counters;

auto chosen_target() {
  const std::map<std::string, std::string (*)(const std::string&)> targets{
      {"expression", expression},  {"signature", signature},    {"manifest", whole_manifest},
      {"cuda", cuda_declarations}, {"lock", lock_file},         {"tuning", tuning_file},
      {"outline", outline_file},   {"frames", frames},          {"cubin", gpu_image},
      {"hsaco", gpu_image},        {"library", shared_library}, {"safetensors", safetensors_file},
      {"index", shard_index}};
  const auto found = targets.find(environment_variable("PRECAST_FUZZ_TARGET"));
  require(found != targets.end(), "PRECAST_FUZZ_TARGET names a target");
  return found->second;
}

// Returns the error's first message, without the parts that quote the input.
std::string kind_of_refusal(const Error& error) {
  require(!error.diagnostics().empty(), "a refusal says why");
  for (const Diagnostic& diagnostic : error.diagnostics()) {
    const Location& place = diagnostic.location;
    require(!place.file || place.offset <= place.file->text.size(), "a caret lies in its file");
    require(render(diagnostic).find('\x1b') == std::string::npos, "a report has no escape codes");
  }
  std::string message = error.what();
  const size_t quote = message.find_first_of("`'");
  if (quote == std::string::npos) return message;
  return message.substr(0, quote) + message.substr(message.find_last_of("`'"));
}

void run(const std::string& input) {
  static const auto target = chosen_target();
  std::string summary;
  try {
    summary = target(input);
  } catch (const Error& error) {
    summary = kind_of_refusal(error);
  }
  summary_counters.at(std::hash<std::string>{}(summary) % summary_counters.size()) = 1;
}

}  // namespace
}  // namespace precast::fuzz

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  precast::fuzz::run({data, size});
  return 0;
}
