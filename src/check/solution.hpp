// `precast verify`: checks that a solution gives the results of its task's `Model`, and that its
// own kernels compute them.
#pragma once

#include "check/devices.hpp"
#include "messages/verify.hpp"

namespace precast::check {

using messages::verify::FailureClass;
using messages::verify::Rejection;
using messages::verify::Verdict;

struct VerifyOptions {
  fs::path task{};
  fs::path solution{};
  std::optional<DeviceKind> device{};  // the default is the GPU, if there is one
  double seconds = 300;
  double gibibytes = 16;
  std::optional<double> tolerance{};
  std::string target{};  // an Ascend target adds its rules, and makes the solution run on the CPU
};

// Throws Error if the target is neither a known NPU nor a known GPU. An empty name means a GPU.
bool is_ascend(const std::string& target);

// Keeps a worker with PyTorch imported, for any number of solutions.
class Verifier {
 public:
  explicit Verifier(std::optional<DeviceKind> device);

  // The solution has passed if the verdict has no failures. Throws Error if a file is missing.
  Verdict verify(const VerifyOptions& options);

 private:
  std::optional<DeviceKind> device_;
  worker::Pool pool_;
};

std::vector<Diagnostic> diagnostics_of(const Verdict& verdict);
ExitStatus status_of(const Verdict& verdict);
// Of a solution that has passed.
std::string summary_of(const Verdict& verdict);
// What `precast verify --json` prints.
Json json_of(const Verdict& verdict);

}  // namespace precast::check
