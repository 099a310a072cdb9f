// Joins a call with what the kernel's decorators made of it, into drafts that are ready to compile.
#pragma once

#include <array>
#include <vector>

#include "languages/python_source.hpp"
#include "languages/triton/description.hpp"

namespace precast::frontend::triton {

struct Draft {
  Exprs conditions;                     // `requires`, `when`, and the path through the heuristics
  std::vector<CallArgument> arguments;  // one for each parameter of the kernel
  std::map<std::string, Json> options;
  std::array<Expr, 3> grid;
  std::vector<Fill> fills;  // what pre_hooks zero
};

// One autotune configuration: its outcomes, one for each path through the heuristics.
using Candidate = std::vector<const Json*>;

// Candidates in order of preference, one list for each way that pruning can go.
std::vector<std::vector<Candidate>> group_candidates(const Json& outcomes);

struct DraftContext {
  const manifest::EntryPoint* entry = nullptr;
  const manifest::VariantSpec* recipe = nullptr;
  const Description* description = nullptr;
  FailureContext failure;
};

// Leaves out the paths that no call can take. Throws Error.
std::vector<Draft> make_drafts(const Call& call, const Candidate& candidate,
                               const DraftContext& context, Diagnostics& warnings);

}  // namespace precast::frontend::triton
