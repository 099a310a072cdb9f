// The prompts for a language model. The guides are files under share/precast/guides.
#pragma once

#include "generate/options.hpp"

namespace precast::generate {

// A round that failed.
struct Attempt {
  std::string code;
  check::Rejection failure;
};

struct Prompt {
  std::string system;
  std::string user;
};

// Asks for a new solution, or for a change to `previous`. After a failed attempt it asks for a
// repair. Throws Error.
Prompt prompt_for(const std::string& task, const Options& options,
                  const std::vector<Attempt>& attempts);

}  // namespace precast::generate
