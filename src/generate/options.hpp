#pragma once

#include "check/solution.hpp"
#include "program/target.hpp"

namespace precast::generate {

struct ModelOptions {
  std::string url{};
  std::string name{};
  std::string command{};
  double seconds = 300;  // for one reply
  int most_tokens = 8192;
  int rounds = 5;
  fs::path sketch{};
  fs::path previous{};
  std::string request{};

  [[nodiscard]] bool is_given() const { return !url.empty() || !command.empty(); }
};

struct Options {
  std::string target = "sm_90a";
  std::string backend = "triton";
  std::string precision = "full";
  std::vector<fs::path> templates{};
  bool tunes = false;
  bool dumps_ir = false;
  bool skips_verifying = false;
  bool prints_prompt = false;
  std::optional<check::DeviceKind> device{};
  ModelOptions model{};

  [[nodiscard]] bool is_for_ascend() const { return check::is_ascend(target); }
  // Throws Error.
  [[nodiscard]] const Target& gpu() const {
    return *find_target(Text::standalone("--target", target));
  }
};

}  // namespace precast::generate
