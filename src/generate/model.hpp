// Asks a language model, through an OpenAI-compatible server or a command.
#pragma once

#include "base/http.hpp"
#include "generate/prompt.hpp"
#include "generate/reply.hpp"

namespace precast::generate {

class ModelClient {
 public:
  ModelClient(const ModelOptions& options, Console& console)
      : options_(options), console_(console) {}

  // Tries again after a time-out, a 429 or a server's error. Throws Error.
  Reply ask(const Prompt& prompt);

 private:
  Reply ask_server(const Prompt& prompt);
  [[nodiscard]] HttpResponse post(const Prompt& prompt, std::string_view limit_name) const;

  const ModelOptions& options_;
  Console& console_;
  std::string_view limit_name_ = "max_tokens";  // until the server rejects it
};

}  // namespace precast::generate
