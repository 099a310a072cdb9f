// Compiles one path's specialisation levels into variants, or finds that it cannot be served as it
// was traced.
#pragma once

#include "export/compilation.hpp"
#include "export/function/levels.hpp"

namespace precast::exporter::function {

class Lowering {
 public:
  // Throws Error.
  Lowering(const FunctionCase& function_case, Path path);

  void request(CompileBatch& batch);
  // Takes the batch once it has run. Devices with as little as `least_shared`
  // bytes may run this target's code. Throws Error.
  void receive(const CompileBatch& batch, uint32_t least_shared);

  [[nodiscard]] const Path& path() const { return path_; }
  // Each is named for its specialisation level alone. There are none if the path is refused or has
  // to be retried.
  std::vector<Variant>& variants() { return variants_; }
  // A launch whose next configuration is needed, for all devices or for the smaller ones. In
  // `path`, the other launches of the same binary have already moved on to theirs.
  [[nodiscard]] const std::optional<size_t>& launch_to_retry() const { return launch_to_retry_; }
  // Why calls on this path return 1002: Python raises, or nothing fits.
  [[nodiscard]] const std::optional<messages::Problem>& refusal() const { return refusal_; }
  [[nodiscard]] bool needs_an_empty_tensor() const;

 private:
  std::optional<Variant> lower(const SpecializationLevel& level, const CompileBatch& batch,
                               uint32_t least_shared);
  // Returns the shared memory that its launches need, or nothing if they cannot be used.
  std::optional<uint32_t> append_kernel(const TracedKernel& traced,
                                        const languages::Compiled& compiled, Variant& variant);
  [[nodiscard]] bool has_next_config(const TracedKernel& traced) const;
  // Otherwise the function would be traced again for each of them.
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
  std::string binary_to_replace_;  // the key of that launch
  std::optional<messages::Problem> refusal_;
};

}  // namespace precast::exporter::function
