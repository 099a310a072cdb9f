// Compiles kernel calls, and adds their launches to a variant. Both exporters use it.
#pragma once

#include "export/export.hpp"

namespace precast::exporter {

// Calls that are compiled in parallel.
class CompileBatch {
 public:
  // Returns the call's index. `activity` is for the progress line. Throws Error.
  size_t add(const KernelCall& call, std::string activity);
  [[nodiscard]] bool is_empty() const { return jobs_.empty(); }

  void run(worker::JobRunner& runner);
  [[nodiscard]] bool has_problem() const;
  const languages::Compiled& operator[](size_t index) const { return compiled_.at(index); }

 private:
  std::vector<std::shared_ptr<const languages::ConfiguredKernel>> kernels_;
  std::vector<worker::Job> jobs_;
  std::vector<languages::Compiled> compiled_;
};

// Adds the launches to the variant, and returns their assumptions. The caller puts those into the
// variant's guard, so a call that does not meet them goes on to the next variant.
Exprs append_guarded(languages::Lowered& lowered, Variant& variant);
// Adds the launches to the variant, with their assumptions as checks. A call that fails a check is
// an invalid argument. Unlike a guard, a check can refer to temporaries.
void append_checked(languages::Lowered& lowered, const languages::Language& language,
                    Variant& variant);

// Returns the guard for code that needs more shared memory than some devices of its target have.
Expr has_shared_memory(uint32_t bytes);

}  // namespace precast::exporter
