// Finds the answer and the code in what a language model wrote.
#pragma once

#include <optional>
#include <string>

namespace precast::generate {

struct Reply {
  std::string text;
  bool is_cut_off = false;
};

// Without the reasoning, whose drafts are not the answer. A reply that ends in it is cut off.
Reply without_reasoning(Reply reply);

// The longest fenced block that has `ModelNew`, or else all of it. Nothing if a fence is left open.
std::optional<std::string> code_in(const std::string& answer);

}  // namespace precast::generate
