#include "generate/generator.hpp"

#include <fmt/format.h>

#include "generate/from_templates.hpp"
#include "generate/model.hpp"

namespace precast::generate {
namespace {

Error error_of(const check::Verdict& verdict, const std::string& summary) {
  std::vector<Diagnostic> all = check::diagnostics_of(verdict);
  all.push_back({summary});
  return {check::status_of(verdict), all};
}

check::Verdict cut_off_verdict() {
  return {.failures = {{.rule = "cut-off", .message = "the reply is cut off"}}};
}

class Generator {
 public:
  Generator(const Options& options, Console& console)
      : options_(options),
        console_(console),
        model_(options.model, console),
        verifier_(options.is_for_ascend() ? std::optional(check::DeviceKind::cpu)
                                          : options.device) {}

  Solution by_templates(const Order& order, const worker::Answer& trace,
                        worker::JobRunner& runner) {
    const fs::path draft = fs::path(order.output).replace_extension(".draft.py");
    const std::string text = solution_text(order.task, trace, options_, runner, console_);
    if (options_.skips_verifying) {
      write_file(order.output, text);
      return {};
    }
    const check::Verdict verdict = write_and_verify(order, draft, text);
    if (!verdict.failures.empty())
      throw error_of(verdict, display_path(draft) + " is not verified, so it is left as a draft");
    fs::rename(draft, order.output);
    return {verdict};
  }

  Solution by_model(const Order& order) {
    const std::string task = read_file(order.task);
    const fs::path folder = new_rounds_folder(order.output);
    std::vector<Attempt> attempts;
    while (true) {
      const fs::path round = folder / std::to_string(attempts.size() + 1);
      const Prompt prompt = prompt_for(task, options_, attempts);
      write_file(round / "prompt.md", prompt.system + prompt.user);
      const Reply reply = model_.ask(prompt);
      write_file(round / "reply.md", reply.text);
      const Reply answer = without_reasoning(reply);
      const std::optional<std::string> code =
          answer.is_cut_off ? std::nullopt : code_in(answer.text);
      const check::Verdict verdict =
          code ? write_and_verify(order, round / "solution.py", *code) : cut_off_verdict();
      write_file(round / "verdict.json", to_text(check::json_of(verdict), 2));
      if (code && verdict.failures.empty()) {
        write_file(order.output, *code);
        return {verdict, attempts.size() + 1};
      }
      attempts.push_back({code.value_or(answer.text), verdict.failures.at(0)});
      console_.say(fmt::format("round {}: {}", attempts.size(), attempts.back().failure.message));
      if (const std::string reason = reason_to_stop(attempts); !reason.empty())
        throw error_of(verdict, fmt::format("stopped, since {}; each round is in {}", reason,
                                            display_path(folder)));
    }
  }

 private:
  check::Verdict write_and_verify(const Order& order, const fs::path& file,
                                  const std::string& text) {
    write_file(file, text);
    return verifier_.verify({.task = order.task, .solution = file, .target = options_.target});
  }

  // The folders of earlier runs are kept.
  static fs::path new_rounds_folder(const fs::path& output) {
    fs::path folder = fs::path(output).replace_extension(".rounds");
    for (int run = 2; fs::exists(folder); ++run)
      folder.replace_extension(fmt::format(".rounds{}", run));
    return folder;
  }

  // Empty if there should be another round.
  [[nodiscard]] std::string reason_to_stop(const std::vector<Attempt>& attempts) const {
    const check::Rejection& last = attempts.back().failure;
    const auto is_same = [&](const Attempt& each) {
      return each.failure.rule == last.rule && each.failure.message == last.message;
    };
    if (last.failure_class == check::FailureClass::environment)
      return "no change to the code can mend that";
    if (std::count_if(attempts.begin(), attempts.end(), is_same) == 3)
      return "it failed in the same way three times";
    return std::cmp_less(attempts.size(), options_.model.rounds) ? "" : "there is no round left";
  }

  const Options& options_;
  Console& console_;
  ModelClient model_;
  check::Verifier verifier_;
};

}  // namespace

std::vector<Outcome> generate_all(const std::vector<Order>& orders, const Options& options,
                                  const build::SessionOptions& session, Console& console,
                                  Diagnostics& problems) {
  const build::Project here{fs::current_path(), {}, {}, {}};
  build::Session workers(here, session, console);
  std::vector<worker::Job> jobs;
  for (const Order& order : options.model.is_given() ? std::vector<Order>{} : orders)
    jobs.push_back(trace_job(order.task));
  const std::vector<worker::Answer> traces = workers.runner().run(jobs);

  Generator generator(options, console);
  std::vector<Outcome> outcomes;
  for (size_t i = 0; i < orders.size(); ++i) {
    Outcome& outcome = outcomes.emplace_back(Outcome{orders[i]});
    problems.attempt([&] {
      outcome.solution = traces.empty()
                             ? generator.by_model(orders[i])
                             : generator.by_templates(orders[i], traces[i], workers.runner());
    });
  }
  return outcomes;
}

}  // namespace precast::generate
