// The plan describes every candidate's steps as data, so a machine with no compiler can run them.
#pragma once

#include "base/files.hpp"
#include "expr/evaluate.hpp"
#include "messages/tune.hpp"
#include "program/program.hpp"

namespace precast::tune {

namespace planned = messages::tune;

// These put the values of one call into expressions. An expression that needs a device fact which
// is not among the values stays an expression.
planned::Number plan_number(const Expr& e, const expr::Values& values);
std::vector<planned::Step> plan_steps(const Variant& variant, const expr::Values& values);
std::map<std::string, planned::Buffer> plan_temporaries(const std::vector<Temporary>& temporaries,
                                                        const expr::Values& values);

planned::Kernel plan_kernel(const Kernel& kernel);
// The kernel's key in the plan. The image's digest is not enough, because one image can hold
// several functions, and can be launched with different flags.
std::string key_of(const planned::Kernel& kernel);

std::vector<const planned::Launch*> launches_of(const planned::Candidate& candidate);

void write_plan(const fs::path& bundle, const planned::Plan& plan);
// Throws Error if there is none, or if another release wrote it.
planned::Plan read_plan(const fs::path& bundle);
// Reads a file from the bundle's folder "images" or "inputs". Throws Error if its content does not
// have that digest.
std::string read_bundle_file(const fs::path& bundle, std::string_view folder,
                             const std::string& digest);

}  // namespace precast::tune
