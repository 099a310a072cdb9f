#include "generate/reply.hpp"

#include "base/strings.hpp"

namespace precast::generate {
namespace {

struct ReasoningTags {
  std::string_view opening;
  std::string_view closing;
};

bool is_fence(std::string_view line) { return line.starts_with("```"); }

// A tag inside a line of the answer's code is only text. Reasoning may leave a fence open, though.
void remove_reasoning(const ReasoningTags& tags, Reply& reply) {
  std::string answer;
  bool is_reasoning = false;
  bool is_in_code = false;
  for (std::string line : split(as_plain_text(reply.text), '\n')) {
    const std::string_view words = trim(line);
    if (!is_in_code && (words.starts_with(tags.opening) || words.ends_with(tags.opening)))
      is_reasoning = true;
    const size_t end = line.rfind(tags.closing);
    if (end != std::string::npos &&
        (!is_in_code || is_fence(line) || words.starts_with(tags.closing))) {
      // Some chat templates put the opening tag in the prompt, so the reply starts as reasoning.
      if (!is_reasoning) answer.clear();
      is_reasoning = is_in_code = false;
      line = std::string(trim(line.substr(end + tags.closing.size())));
      if (line.empty()) continue;
    }
    if (is_reasoning) continue;
    if (is_fence(line)) is_in_code = !is_in_code;
    answer += line + "\n";
  }
  reply = {answer, reply.is_cut_off || is_reasoning};
}

}  // namespace

Reply without_reasoning(Reply reply) {
  remove_reasoning({"<think>", "</think>"}, reply);
  remove_reasoning({"<thinking>", "</thinking>"}, reply);
  remove_reasoning({"[THINK]", "[/THINK]"}, reply);
  return reply;
}

std::optional<std::string> code_in(const std::string& answer) {
  std::string best;
  std::optional<std::string> block;
  for (const std::string& line : split(as_plain_text(answer), '\n')) {
    if (!is_fence(line)) {
      if (block) *block += line + "\n";
    } else if (!block) {
      block.emplace();
    } else {
      const auto rank = [](const std::string& text) {
        return std::pair{text.find("class ModelNew") != std::string::npos, text.size()};
      };
      if (rank(*block) > rank(best)) best = *block;
      block.reset();
    }
  }
  if (best.empty() && block) return std::nullopt;
  return best.empty() ? answer : best;
}

}  // namespace precast::generate
