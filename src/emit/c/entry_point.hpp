// The code of one entry point: its variants, the choice among them, and its C functions.
#pragma once

#include "emit/c/kernel_table.hpp"

namespace precast::emit {

class EntryPointWriter {
 public:
  EntryPointWriter(const Library& library, size_t index);

  // The argument struct and its description, which the library's tables refer to.
  void write_declarations(CodeWriter& out) const;
  [[nodiscard]] std::string table_row() const;
  void write_functions(const KernelTable& kernels, CodeWriter& out) const;

 private:
  void write_interface(CodeWriter& out) const;

  const Library& library_;
  const Program& program_;
  size_t index_;
  std::string prefix_;
};

}  // namespace precast::emit
