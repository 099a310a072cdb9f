// Compiles kernel calls, and adds their launches to a variant. It serves kernels and functions
// alike.
#pragma once

#include "export/export.hpp"

namespace precast::exporter {

// Calls that are compiled side by side.
class CompileBatch {
 public:
  // Returns the call's index. `activity` is for the progress line. Throws Error.
  size_t add(const KernelCall& call, std::string activity);
  [[nodiscard]] bool is_empty() const { return jobs_.empty(); }

  void run(worker::JobRunner& runner);
  const languages::Compiled& operator[](size_t index) const { return compiled_.at(index); }

 private:
  std::vector<std::shared_ptr<const languages::ConfiguredKernel>> kernels_;
  std::vector<worker::Job> jobs_;
  std::vector<languages::Compiled> compiled_;
};

// Returns what the launches assume. The caller puts that into the variant's guard, so that a call
// which does not meet it goes on to the next variant.
Exprs append_guarded(languages::Lowered& lowered, Variant& variant);
// Makes such a call an invalid argument instead. Unlike a guard, a check can name temporaries.
void append_checked(languages::Lowered& lowered, const languages::Language& language,
                    Variant& variant);

// For code that needs more shared memory than some devices of its target have.
Expr has_shared_memory(uint32_t bytes);

}  // namespace precast::exporter
