// One contest's buffers on the GPU, and its entrants made ready to run on them.
#pragma once

#include <deque>
#include <functional>
#include <set>

#include "expr/syntax.hpp"
#include "program/types.hpp"
#include "tune/gpu.hpp"

namespace precast::tune {

// The plan's binaries, each loaded when it is first needed.
class Binaries {
 public:
  Binaries(Gpu& gpu, const Json& plan, fs::path folder)
      : gpu_(gpu), plan_(plan), folder_(std::move(folder)) {}

  [[nodiscard]] const Json& facts_of(const std::string& digest) const {
    return plan_.at("kernels").at(digest);
  }
  void* function_of(const std::string& digest);
  // Throws Error if its content is not what its name says.
  [[nodiscard]] std::string read(std::string_view kind, const std::string& digest) const;

 private:
  Gpu& gpu_;
  const Json& plan_;
  fs::path folder_;
  std::map<std::string, std::pair<std::string, void*>> loaded_;
};

using Work = std::function<void()>;
// Values from all over each buffer that a stage writes.
struct Sample {
  std::vector<double> values;
  bool is_exact;
};
using Outcome = std::vector<Sample>;

class Arena {
 public:
  Arena(Gpu& gpu, Binaries& binaries, const Json& contest);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  // Keeps what the stage's entrants may overwrite.
  void begin_stage(const Json& stage);
  // Once an entrant has left its results.
  void end_stage();

  [[nodiscard]] bool admits(const Json& entrant) const;
  Work prepare(const Json& entrant);
  // Only what had values before the stage, or else also poisons the rest.
  void restore(bool poisons) const;
  [[nodiscard]] Outcome outcome() const;
  [[nodiscard]] bool are_guards_whole() const;

 private:
  struct Buffer {
    uint64_t address = 0;
    size_t bytes = 0;
    const DataType* type = nullptr;
    bool has_values = false;
    uint64_t backup = 0;
  };
  using Addresses = std::map<std::string, uint64_t>;

  uint64_t allocate(size_t bytes);
  [[nodiscard]] expr::Value value_of(const Json& number) const;
  [[nodiscard]] uint64_t count_of(const Json& number) const;
  [[nodiscard]] uint64_t address_of(const Json& place, const Addresses& scratch) const;
  Work prepare_launch(const Json& step, const Addresses& scratch);

  Gpu& gpu_;
  Binaries& binaries_;
  expr::Scope facts_;
  std::map<std::string, Buffer> buffers_;
  std::set<std::string> written_;
  std::vector<uint64_t> allocations_;
};

}  // namespace precast::tune
