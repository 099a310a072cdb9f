// A function is traced once for each index into its launches' lists of configurations, with every
// launch at that index. So there are as many traces as the longest list has entries.
#include <deque>

#include "base/match.hpp"
#include "export/function/fusion.hpp"
#include "export/function/lowering.hpp"
#include "expr/search.hpp"
#include "tune/tuning_cases.hpp"

namespace precast::tune {
namespace {

namespace traced = exporter::function;

struct ConfigTrace {
  Contest* contest;
  traced::FunctionCase function_case;
  size_t config_index = 0;
  traced::Path path{};
  std::optional<traced::SpecializationLevel> level{};
  std::string trouble{};
  std::vector<size_t> batch_indices{};  // of its kernel calls
};

traced::FunctionCase case_of(const Contest& contest, const fs::path& project,
                             const traced::SiteConfigs& configs) {
  const std::vector<languages::Case> cases = languages::list_cases(*contest.entry);
  const auto where = std::find_if(cases.begin(), cases.end() - 1, [&](const languages::Case& each) {
    return expr::holds_at(expr::all_of(each.guard), contest.values);
  });
  traced::FunctionCase function_case(*contest.entry, *contest.target, *where, project, true);
  function_case.prefer(configs);
  return function_case;
}

void read_traces(std::deque<ConfigTrace>& traces, size_t first, worker::JobRunner& runner) {
  std::vector<worker::Job> jobs;
  for (size_t i = first; i < traces.size(); ++i)
    jobs.push_back(traces[i].function_case.trace_job(traces[i].contest->values, {}));
  for (const worker::Answer& trace : runner.run(jobs)) {
    ConfigTrace& each = traces[first++];
    const expr::Values& values = each.contest->values;
    const std::optional<messages::Problem> problem =
        trace.problem() != nullptr ? *trace.problem()
                                   : trace.result<messages::trace::Trace>().rejection;
    if (problem) {
      if (each.config_index == 0) throw each.function_case.error(*problem, values);
      each.trouble = problem->message;
      continue;
    }
    each.path = traced::path_taken(each.function_case, values, trace);
    traced::expand_tiles(each.function_case, each.path, runner);
    const traced::TracedSteps whole = traced::read_steps(each.function_case, each.path);
    for (traced::SpecializationLevel& level :
         traced::list_levels(each.function_case, each.path, whole)) {
      if (!each.level && expr::holds_at(expr::all_of(level.conditions), values))
        each.level = std::move(level);
    }
  }
}

std::vector<messages::trace::Tuning> sites_in(const ConfigTrace& each) {
  std::vector<messages::trace::Tuning> sites;
  for (const messages::trace::Step& step : each.path.trace->steps) {
    const auto* call = std::get_if<messages::trace::KernelCall>(&step);
    if (call != nullptr && call->tuning) sites.push_back(*call->tuning);
  }
  return sites;
}

// The steps, cut after each kernel call.
std::vector<Stage> stages_of(const ConfigTrace& each, const traced::SpecializationLevel& level,
                             const exporter::CompileBatch& batch) {
  std::vector<Stage> stages;
  Entrant next{Json::object()};
  const auto end_stage = [&](const traced::TracedKernel& kernel) {
    const languages::Compiled& compiled = batch[each.batch_indices.at(stages.size())];
    if (compiled.problem() != nullptr) {
      next.dropped = compiled.problem()->message;
    } else {
      languages::Lowered lowered =
          kernel.call.kernel->lower(compiled, kernel.call.arguments, next.variant);
      exporter::append_checked(lowered, *kernel.language, next.variant);
      next.dropped = lowered.excess;
    }
    Stage& stage = stages.emplace_back();
    if (const auto& tuning = kernel.step->tuning; tuning && tuning->configs.size() > 1)
      stage.launch = tuning->site;
    stage.entrants.push_back(std::exchange(next, {Json::object()}));
  };
  for (const traced::TracedStep& step : level.trace.steps) {
    match(
        step, end_stage, [&](const Fill& fill) { next.variant.steps.emplace_back(fill); },
        [&](const Copy& copy) { next.variant.steps.emplace_back(copy); });
  }
  return stages;
}

bool has_same_form(const ConfigTrace& other, const ConfigTrace& first) {
  const auto form_of = [](const ConfigTrace& each) {
    Strings form = map_to_strings(sites_in(each), [](const auto& tuning) { return tuning.site; });
    for (const messages::trace::Storage& storage : each.path.trace->storages)
      form.push_back(storage.bytes);
    return form;
  };
  return form_of(other) == form_of(first);
}

void add_entrants(const ConfigTrace& each, const ConfigTrace& first,
                  const exporter::CompileBatch& batch) {
  Contest& contest = *each.contest;
  const bool is_usable = each.level && has_same_form(each, first);
  std::vector<Stage> stages =
      is_usable ? stages_of(each, *each.level, batch) : std::vector<Stage>{};
  if (each.config_index == 0 && each.level) {
    contest.temporaries = each.level->trace.temporaries;
    contest.stages = stages;
  }
  const std::vector<messages::trace::Tuning> sites = sites_in(first);
  for (size_t i = 0; i < contest.stages.size(); ++i) {
    Stage& stage = contest.stages[i];
    for (const auto& [site, configs] : sites) {
      if (stage.launch != site || each.config_index >= configs.size()) continue;
      const Json setting =
          messages::encode(messages::TuningSetting{.config = configs[each.config_index]});
      const auto is_same = [&](const Entrant& other) { return other.setting == setting; };
      if (std::any_of(stage.entrants.begin(), stage.entrants.end(), is_same)) continue;
      if (each.config_index > 0)
        stage.entrants.push_back(i < stages.size() ? stages[i].entrants.front() : Entrant{});
      stage.entrants.back().setting = setting;
      if (!is_usable)
        stage.entrants.back().dropped =
            each.level ? "it changes the function's other steps" : each.trouble;
    }
  }
}

}  // namespace

void enter_function(std::vector<Contest*>& contests, const build::Project& project,
                    worker::JobRunner& runner) {
  languages::check_source_exists(contests.front()->entry->function->source, project.folder);
  std::deque<ConfigTrace> traces;
  for (Contest* contest : contests)
    traces.push_back({contest, case_of(*contest, project.folder, {})});
  read_traces(traces, 0, runner);
  for (size_t i = 0; i < contests.size(); ++i) {
    for (size_t config_index = 1;; ++config_index) {
      traced::SiteConfigs configs;
      for (const auto& [site, listed] : sites_in(traces[i])) {
        if (config_index < listed.size()) configs[site] = listed[config_index];
      }
      if (configs.empty()) break;
      traces.push_back({contests[i], case_of(*contests[i], project.folder, configs), config_index});
    }
  }
  read_traces(traces, contests.size(), runner);

  exporter::CompileBatch batch;
  for (ConfigTrace& each : traces) {
    if (!each.level) continue;
    for (const traced::TracedStep& step : each.level->trace.steps) {
      if (const auto* kernel = std::get_if<traced::TracedKernel>(&step))
        each.batch_indices.push_back(batch.add(kernel->call, "compiling " + kernel->step->name));
    }
  }
  batch.run(runner);
  for (const ConfigTrace& each : traces) {
    const auto is_of_it = [&](const ConfigTrace& other) { return other.contest == each.contest; };
    add_entrants(each, *std::find_if(traces.begin(), traces.end(), is_of_it), batch);
  }
}

}  // namespace precast::tune
