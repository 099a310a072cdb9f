// Writes a long variant as tables for runtime/step_tables.h. The tables make the same checks and
// driver calls as the code that emit/c/steps.hpp writes for a short variant.
#pragma once

#include "emit/c/kernel_table.hpp"

namespace precast::emit {

struct TableBody {
  // The body of a function. Its parameter `kernels` points to the list below, so variants that
  // differ only in their kernels have equal bodies.
  std::string text;
  std::vector<size_t> kernels;  // indices into the library's kernel table, each listed once
};

TableBody emit_table_body(const Program& program, const Variant& variant,
                          const KernelTable& kernels);

}  // namespace precast::emit
