// A long variant as tables for runtime/step_tables.h. It does what emit/steps.hpp writes out.
#pragma once

#include "emit/c/kernel_table.hpp"

namespace precast::emit {

struct TableBody {
  // Of a function whose parameter `kernels` points to the numbers below, so that variants which
  // differ only in their kernels have equal bodies.
  std::string text;
  std::vector<size_t> kernels;  // each once
};

TableBody emit_table_body(const Program& program, const Variant& variant,
                          const KernelTable& kernels);

}  // namespace precast::emit
