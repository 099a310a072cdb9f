#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "generate/generator.hpp"
#include "generate/prompt.hpp"

namespace precast::cli {
namespace {

void check_files(const std::vector<fs::path>& files) {
  for (const fs::path& file : files) {
    if (std::error_code ignored; !file.empty() && !fs::is_regular_file(file, ignored))
      throw wrong_input({}, "there is no file " + file.string());
  }
}

std::vector<generate::Order> orders_for(const std::vector<fs::path>& tasks, const fs::path& out) {
  if (out.empty()) throw wrong_input({}, "there is nowhere to write the solution", "add -o FILE");
  std::vector<generate::Order> orders;
  std::set<fs::path> taken;
  for (const fs::path& task : tasks) taken.insert(fs::weakly_canonical(task));
  for (const fs::path& task : tasks) {
    orders.push_back(
        {task, tasks.size() > 1 || fs::is_directory(out) ? out / task.filename() : out});
    if (!taken.insert(fs::weakly_canonical(orders.back().output)).second)
      throw wrong_input(
          {}, display_path(orders.back().output) + " is a task, or another task's solution",
          "choose another place with -o");
  }
  return orders;
}

Json outcome_json(const generate::Outcome& outcome) {
  const auto& [order, solution] = outcome;
  if (!solution) return {{"ok", false}, {"task", order.task}};
  Json json = solution->verdict ? check::json_of(*solution->verdict)
                                : Json{{"ok", true}, {"is_verified", false}};
  json.update({{"task", order.task}, {"output", order.output}});
  if (solution->rounds) json["rounds"] = *solution->rounds;
  return json;
}

std::string outcome_line(const generate::Outcome& outcome) {
  const auto& [order, solution] = outcome;
  if (!solution) return "FAILED " + order.task.string();
  return fmt::format("wrote {}: {}", order.output.string(),
                     solution->verdict ? check::summary_of(*solution->verdict) : "not verified");
}

}  // namespace

ExitStatus run_generate(const Context& context, const std::vector<fs::path>& tasks,
                        const fs::path& out, const generate::Options& options) {
  for (const auto& files :
       {tasks, options.templates, {options.model.sketch, options.model.previous}})
    check_files(files);
  if (!options.is_for_ascend()) (void)options.gpu();
  if (options.backend != "triton" && (options.is_for_ascend() || options.model.is_given()))
    throw wrong_input({}, "the TileLang back end is for templates on a GPU",
                      "leave out --tile-backend");
  if (options.prints_prompt) {
    for (const fs::path& task : tasks) {
      const generate::Prompt prompt = generate::prompt_for(read_file(task), options, {});
      context.wants_json ? print_json({{"system", prompt.system}, {"user", prompt.user}})
                         : print_line(prompt.system + prompt.user);
    }
    return ExitStatus::success;
  }
  if (!options.model.is_given() &&
      !(options.model.sketch.empty() && options.model.previous.empty()))
    throw wrong_input({}, "a sketch or a request needs a language model",
                      "add --model-url or --model-command");

  Diagnostics problems;
  const std::vector<generate::Outcome> outcomes = generate::generate_all(
      orders_for(tasks, out), options, context.session, *context.console, problems);
  for (const Diagnostic& problem : problems.all()) context.console->report(problem);
  if (context.wants_json) {
    Json solutions = Json::array();
    for (const generate::Outcome& outcome : outcomes) solutions.push_back(outcome_json(outcome));
    print_json({{"ok", !problems.has_failed()}, {"solutions", solutions}});
  } else {
    for (const generate::Outcome& outcome : outcomes) print_line(outcome_line(outcome));
  }
  return problems.status();
}

}  // namespace precast::cli
