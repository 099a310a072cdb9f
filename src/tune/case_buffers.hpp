// The GPU memory of one tuning case. Every candidate for a launch starts from the same values, and
// each buffer is followed by a guard zone that shows a write past its end.
#pragma once

#include <set>

#include "expr/syntax.hpp"
#include "tune/launcher.hpp"

namespace precast::tune {

// Values taken from all parts of one buffer.
struct BufferSample {
  std::vector<double> values;
  bool is_exact;  // integers must be equal, and floats only close
};
// A sample of each buffer that the current launch may write.
using OutputSamples = std::vector<BufferSample>;

class CaseBuffers {
 public:
  CaseBuffers(Gpu& gpu, Launcher& launcher, const planned::Case& tuning_case,
              const fs::path& bundle);
  CaseBuffers(const CaseBuffers&) = delete;
  CaseBuffers& operator=(const CaseBuffers&) = delete;
  ~CaseBuffers();

  // Saves the values that the launch's candidates may overwrite.
  void begin_launch(const planned::LaunchCandidates& launch);
  // The outputs of the last run become the inputs of the launches that follow.
  void end_launch();

  [[nodiscard]] bool suits_gpu(const planned::Candidate& candidate) const;
  // Allocates the candidate's scratch memory, and binds its steps to the buffers.
  Work prepare(const planned::Candidate& candidate);
  // Puts back the values that `begin_launch` saved. With `poisons_outputs`, it also fills the other
  // outputs with bytes of 0xff, and renews the guard zones.
  void restore(bool poisons_outputs) const;
  [[nodiscard]] OutputSamples sample_outputs() const;
  [[nodiscard]] bool are_guard_zones_intact() const;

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
  void note_element_type(const planned::Argument& argument);
  [[nodiscard]] expr::Value value_of(const planned::Number& number) const;
  [[nodiscard]] uint64_t count_of(const planned::Number& number) const;
  [[nodiscard]] uint64_t address_of(const planned::Address& address,
                                    const Addresses& scratch) const;
  [[nodiscard]] ArgumentValue value_of(const planned::Argument& argument,
                                       const Addresses& scratch) const;
  Work prepare_step(const planned::Step& step, const Addresses& scratch);

  Gpu& gpu_;
  Launcher& launcher_;
  expr::Scope device_facts_;
  std::map<std::string, Buffer> buffers_;
  std::set<std::string> outputs_;  // of the current launch
  std::vector<uint64_t> allocations_;
};

}  // namespace precast::tune
