// The GPU that a worker tells user code it has. python/precast/base/target_libraries.py sets the
// variables.
#pragma once

#include <cstdlib>

namespace precast::target_device {

inline const char* text_fact(const char* variable) {
  const char* text = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  return text != nullptr ? text : "";
}

inline int number_fact(const char* variable) {
  return static_cast<int>(std::strtol(text_fact(variable), nullptr, 10));
}

struct Card {
  const char* name = text_fact("PRECAST_CARD_NAME");  // empty if the target is not NVIDIA's
  int architecture = number_fact("PRECAST_CARD_ARCHITECTURE");
  int mebibytes = number_fact("PRECAST_CARD_MEBIBYTES");
  const char* uuid = "GPU-00000000-0000-0000-0000-000000000000";
  const char* driver_version = "580.65.06";  // the first for CUDA 13.0
  int cuda_version = 13000;

  [[nodiscard]] bool is_present() const { return *name != '\0'; }
};

// NVML and nvidia-smi both give this status where there is no driver.
constexpr int driver_not_loaded = 9;

}  // namespace precast::target_device
