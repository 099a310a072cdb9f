// `precast verify`: is a solution pure, and equal to its task's `Model`?
#pragma once

#include "check/devices.hpp"

namespace precast::check {

struct VerifyOptions {
  fs::path task{};
  fs::path solution{};
  std::optional<DeviceKind> device{};  // else the GPU if there is one
  double seconds = 300;
  double gibibytes = 16;
  std::optional<double> tolerance{};
  std::string target{};  // one of Ascend's adds its rules, and means the CPU
};

// Throws Error for one that is neither a known NPU nor a known GPU. An empty one is a GPU.
bool is_ascend(const std::string& target);

// Keeps a worker with PyTorch imported, for any number of solutions.
class Verifier {
 public:
  explicit Verifier(std::optional<DeviceKind> device);

  // Has "ok" and "failures", each with its "class": "code" or "environment". Throws Error only if
  // a file is not there.
  Json verify(const VerifyOptions& options);

 private:
  std::optional<DeviceKind> device_;
  worker::Pool pool_;
};

std::vector<Diagnostic> diagnostics_of(const Json& verdict);
ExitStatus status_of(const Json& verdict);
// Of one that passed.
std::string summary_of(const Json& verdict);

}  // namespace precast::check
