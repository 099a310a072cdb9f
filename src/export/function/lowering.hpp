// Compiles one path into a variant for each specialisation level. It may find instead that the path
// must be refused, or traced again with another configuration.
#pragma once

#include "export/compilation.hpp"
#include "export/function/levels.hpp"

namespace precast::exporter::function {

class Lowering {
 public:
  // Asks which hints matter. Throws Error.
  Lowering(const FunctionCase& function_case, Path path, HintSearch& search);

  // Call this after the search has run.
  void request(const HintSearch& search, CompileBatch& batch);
  // Call this after the batch has run. `least_shared` is the least shared memory, in bytes, of any
  // device that may run this target's code. Throws Error.
  void receive(const CompileBatch& batch, uint32_t least_shared);

  [[nodiscard]] const Path& path() const { return path_; }
  // So far, each variant has only the name of its level. There are none if the path is refused or
  // has to be retried.
  std::vector<Variant>& variants() { return variants_; }
  // Returns the position of a launch that needs its next configuration, for all devices or only for
  // the smaller ones. In `path`, the other launches of the same binary have already moved to their
  // next configuration.
  [[nodiscard]] const std::optional<size_t>& launch_to_retry() const { return launch_to_retry_; }
  // Returns why calls on this path return 1002: Python raises, or no configuration fits.
  [[nodiscard]] const std::optional<messages::Problem>& refusal() const { return refusal_; }
  [[nodiscard]] bool needs_an_empty_tensor() const;

 private:
  std::optional<Variant> lower(const SpecializationLevel& level, const CompileBatch& batch,
                               uint32_t least_shared);
  // Returns whether every launch of the level has compiled, and fits the target.
  [[nodiscard]] bool can_use(const SpecializationLevel& level, const CompileBatch& batch) const;
  // Returns the shared memory that its launches need, or nothing if they cannot be used.
  std::optional<uint32_t> append_kernel(const TracedKernel& traced,
                                        const languages::Compiled& compiled, Variant& variant);
  [[nodiscard]] bool has_next_config(const TracedKernel& traced) const;
  // Moves every other launch of the same binary to its next configuration too. Otherwise the
  // function would be traced again for each of them.
  void advance_equal_launches(size_t retried);
  // Returns whether there is another configuration.
  bool ask_for_next_config(const TracedKernel& traced);
  void give_up(const TracedKernel& traced, messages::Problem problem);
  [[nodiscard]] expr::Values typical_values() const;

  const FunctionCase* case_;
  Path path_;
  std::vector<SpecializationLevel> levels_;
  std::map<const TracedKernel*, size_t> batch_indices_;  // equal binaries share one
  std::vector<Variant> variants_;
  std::optional<size_t> launch_to_retry_;
  std::string binary_to_replace_;  // the binary key of `launch_to_retry_`
  std::optional<messages::Problem> refusal_;
};

}  // namespace precast::exporter::function
