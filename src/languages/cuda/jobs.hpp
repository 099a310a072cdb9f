// The job that compiles one __global__ function.
#pragma once

#include "manifest/manifest.hpp"
#include "messages/cuda.hpp"
#include "worker/jobs.hpp"

namespace precast::languages::cuda {

// The reply is `messages::cuda::CompiledKernel`.
worker::Job kernel_job(const manifest::VariantSpec& spec, const Target& target,
                       const messages::Constants& constants);

}  // namespace precast::languages::cuda
