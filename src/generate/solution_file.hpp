// Writes a solution: the generated kernels, and a class `ModelNew` that launches them.
#pragma once

#include "compiler/compiler.hpp"
#include "generate/options.hpp"
#include "messages/generate.hpp"

namespace precast::generate {

// The graph points into `forward`.
compiler::Graph graph_of(const messages::generate::TracedForward& forward);

// The task must also list the storages that the compiler has added. Throws Error.
std::string solution_file(const messages::generate::TracedTask& task,
                          const std::vector<compiler::Launch>& launches, const Options& options);

}  // namespace precast::generate
