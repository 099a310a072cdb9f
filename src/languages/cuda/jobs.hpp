// The jobs that run nvcc. They need no Python.
#pragma once

#include "manifest/manifest.hpp"
#include "worker/jobs.hpp"

namespace precast::frontend::cuda {

// Throws Error unless it is NVIDIA's.
void check_target(const Target& target, const Location& location);

// Answers with `read_probe`'s members, "template_parameters", and those that `load_kernel` takes.
worker::Job kernel_job(const manifest::VariantSpec& recipe, const Target& target,
                       const Json& constants);

// Runs the jobs. An answer that has "cuda", a source with its options, is then compiled, and gets
// the members that `load_kernel` takes.
std::vector<worker::Answer> run_then_compile(worker::JobRunner& runner,
                                             const std::vector<worker::Job>& jobs);

}  // namespace precast::frontend::cuda
