// One output of `precast compile`, as its header describes it to `precast link`.
//
// File and function names are those of Triton's own tools, since existing builds spell them out.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "program/program.hpp"

namespace precast::compat {

struct Specialization {
  std::string name;           // --out-name
  std::string function;       // NAME_HASH_SUFFIX
  std::string algorithm;      // what tells one `algo_id` from the next
  std::string configuration;  // the same, without the arguments that a hint fixes at 1
  bool uses_hip = false;
  std::vector<Parameter> parameters{};

  // The function that takes every argument, and is right for any values of them.
  [[nodiscard]] std::string general_function() const { return function + "_any"; }
};

std::string directive_for(const Specialization& specialization);
// Throws Error if a directive is damaged, or the header is from Triton's own compiler.
std::vector<Specialization> read_directives(const SourceFile& header);

// The driver's types, in which the prototypes are written.
struct Spelling {
  std::string status;
  std::string stream;
  std::string pointer;
  std::string prelude;  // declares them
};

const Spelling& spelling_for(const Specialization& specialization);
// "CUstream stream, CUdeviceptr x, int32_t n".
std::string parameter_list(const Specialization& specialization, bool with_ones);
// Declarations between the prelude and C++'s linkage braces.
std::string header_around(const Specialization& specialization, const std::string& declarations);

}  // namespace precast::compat
