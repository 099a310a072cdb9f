// Compiles CUDA C++, for any language that is written in it or generates it. It needs no Python.
#pragma once

#include "messages/nvcc.hpp"
#include "program/target.hpp"
#include "toolchain/nvcc.hpp"
#include "worker/jobs.hpp"

namespace precast::languages {

// Throws Error unless the target is an NVIDIA GPU.
void check_nvidia_target(const Target& target, const Location& location);

messages::nvcc::Compile nvcc_request(messages::nvcc::Source code, const Target& target);
// The reply is `messages::Image`.
worker::Job nvcc_job(messages::nvcc::Source code, const Target& target);

// These helpers are for a language that runs nvcc in a job of its own.
NvccOptions options_of(const messages::nvcc::Compile& request);
messages::Image image_of(const messages::nvcc::Compile& request, const Nvcc& nvcc,
                         const std::string& ptx, const std::string& cubin);
messages::Problem problem_of(const NvccFailure& failed);

}  // namespace precast::languages
