// What a language model is told. The guides are files under share/precast/guides.
#pragma once

#include "generate/options.hpp"

namespace precast::generate {

// A round that failed.
struct Attempt {
  std::string code;
  Json failure;
};

struct Prompt {
  std::string system;
  std::string user;
};

// A first generation, a modification of `previous`, or after any attempts a repair. Throws Error.
Prompt prompt_for(const std::string& task, const Options& options,
                  const std::vector<Attempt>& attempts);

}  // namespace precast::generate
