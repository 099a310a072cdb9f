#include "generate/prompt.hpp"

#include <fmt/format.h>

#include "base/installation.hpp"

namespace precast::generate {
namespace {

std::string guide(std::string_view name) {
  return read_file(resource_folder("guides") / fmt::format("{}.md", name)) + "\n";
}

// The kinds of operation are guessed from the text, so a task that cannot be traced gets guides
// too.
Strings kinds_in(const std::string& task) {
  static const std::vector<std::pair<std::string, Strings>> words{
      {"elementwise",
       {" + ", " - ", " * ", " / ", "relu", "gelu", "silu", "sigmoid", "tanh", "exp(", "where",
        "clamp"}},
      {"matmul", {"matmul", "linear(", " @ ", "mm(", "conv", "einsum"}},
      {"reduce",
       {"sum(", "mean(", "max(", "min(", "norm", "pool", "loss", "var(", "std(", "entropy"}},
      {"attention", {"attention"}},
      {"select", {"sort(", "topk(", "gather(", "scatter", "index_", "embedding"}},
      {"interpolate", {"interpolate", "upsampl"}}};
  const std::string text = to_lower(task.substr(0, task.find("def get_input")));
  Strings kinds;
  for (const auto& [kind, signs] : words) {
    if (std::any_of(signs.begin(), signs.end(),
                    [&](const std::string& sign) { return text.find(sign) != std::string::npos; }))
      kinds.push_back(kind);
  }
  return kinds;
}

std::string hardware(const Options& options) {
  if (options.is_for_ascend()) return guide("ascend");
  const Target& target = options.gpu();
  return fmt::format(
      "# Hardware\n\n{}, such as the {}: {} multiprocessors, warps of {} threads, and at most {} "
      "bytes of shared "
      "memory for a program. A grid may have 2147483647 programs along its first axis, and 65535 "
      "along the others.\n\n",
      target.name, target.card, target.sm_count, target.vendor == Target::Vendor::amd ? 64 : 32,
      target.shared_bytes);
}

// The fence is longer than any in the text, so the text cannot end it.
std::string section(std::string_view title, const std::string& text) {
  std::string fence = "```";
  while (text.find(fence) != std::string::npos) fence += '`';
  return fmt::format("# {}\n\n{}\n{}\n{}\n\n", title, fence, trim(text), fence);
}

std::string direction_for(const check::Rejection& failure) {
  static const std::map<std::string, std::string> by_rule{
      {"values",
       "Use the pattern of the wrong elements. Check the masks, the strides and what masked lanes "
       "are filled with."},
      {"python", "Mend the line that raises. Block sizes must be powers of two, and tl.constexpr."},
      {"syntax", "Reply with the whole file, as valid Python in one code block."},
      {"cut-off", "Write a shorter file, with no explanation."},
      {"time", "Look for a loop that never ends."},
      {"shape", "Return exactly the shapes that Model returns."},
      {"dtype", "Allocate each output with the dtype that Model returns."}};
  if (const std::string hint = failure.hint.value_or(""); !hint.empty()) return hint;
  const auto found = by_rule.find(failure.rule);
  return found != by_rule.end() ? found->second
                                : "Do all arithmetic in kernels that ModelNew.forward launches, "
                                  "and keep to the rules above.";
}

std::string repair(const std::vector<Attempt>& attempts) {
  const check::Rejection& failure = attempts.back().failure;
  const bool has_line = failure.place && failure.place->line > 0;
  const std::string error =
      (has_line ? fmt::format("line {}: ", failure.place->line) : "") +
      join(Strings{failure.case_label, failure.message, failure.details.value_or("")}, "\n");
  std::string text = section("Your last solution", attempts.back().code) +
                     section("What the verifier says", error) + "# Direction\n\n" +
                     direction_for(failure) + "\n\n";
  if (attempts.size() > 1) text += "# Lessons so far\n\n";
  for (size_t i = 0; i + 1 < attempts.size(); ++i)
    text += fmt::format("- Round {} failed: {}\n", i + 1, attempts[i].failure.message);
  return text + "\nRepair the solution. Reply with the whole file.\n";
}

}  // namespace

Prompt prompt_for(const std::string& task, const Options& options,
                  const std::vector<Attempt>& attempts) {
  const ModelOptions& model = options.model;
  Prompt prompt{guide("fundamentals") + hardware(options) +
                    guide(options.is_for_ascend() ? "ascend-example" : "example"),
                section("The task", task)};
  for (const std::string& kind : kinds_in(task)) prompt.system += guide(kind);
  if (!model.sketch.empty()) prompt.user += section("A sketch to follow", read_file(model.sketch));
  if (!model.previous.empty() && attempts.empty())
    prompt.user += section("The present solution", read_file(model.previous));
  if (!model.request.empty()) prompt.user += section("The request", model.request);
  if (!attempts.empty()) {
    prompt.user += repair(attempts);
  } else {
    prompt.user +=
        model.previous.empty()
            ? "Write the solution.\n"
            : "Make the requested change, and change nothing else. Reply with the whole file.\n";
  }
  return prompt;
}

}  // namespace precast::generate
