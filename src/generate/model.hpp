// Asks a language model, through an OpenAI-compatible server or a command.
#pragma once

#include "generate/prompt.hpp"

namespace precast::generate {

struct Reply {
  std::string text;
  bool is_cut_off = false;
};

// Tries again after a time-out, a 429 or a server's error. Throws Error.
Reply ask_model(const Prompt& prompt, const ModelOptions& options, Console& console);

}  // namespace precast::generate
