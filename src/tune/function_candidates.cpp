// A function is traced once for each index into its launches' lists of configurations, with every
// launch at that index. So there are as many traces as the longest list has entries.
#include <deque>

#include "base/match.hpp"
#include "export/function/fusion.hpp"
#include "export/function/lowering.hpp"
#include "export/function/size_ranges.hpp"
#include "expr/search.hpp"
#include "tune/tuning_cases.hpp"

namespace precast::tune {
namespace {

namespace traced = exporter::function;

struct ConfigTrace {
  TuningCase* tuning_case;
  traced::FunctionCase function_case;
  size_t config_index = 0;
  traced::Path path{};
  std::optional<traced::SpecializationLevel> level{};
  std::string trouble{};
  std::vector<size_t> batch_indices{};  // of its kernel calls
};

traced::FunctionCase case_of(const TuningCase& tuning_case, const fs::path& project,
                             const traced::SiteConfigs& configs, traced::WeightPlan& weights) {
  const std::vector<languages::Case> cases = languages::list_cases(*tuning_case.entry);
  const auto where = std::find_if(cases.begin(), cases.end() - 1, [&](const languages::Case& each) {
    return expr::holds_at(expr::all_of(each.guard), tuning_case.values);
  });
  traced::FunctionCase function_case(*tuning_case.entry, *tuning_case.target, *where, project,
                                     true);
  function_case.prefer(configs);
  if (function_case.spec().model) function_case.place_weights_in(weights);
  return function_case;
}

void read_traces(std::deque<ConfigTrace>& traces, size_t first, worker::JobRunner& runner) {
  std::vector<worker::Job> jobs;
  for (size_t i = first; i < traces.size(); ++i)
    jobs.push_back(traces[i].function_case.trace_job(traces[i].tuning_case->values, {}));
  exporter::HintSearch search;
  std::vector<std::pair<ConfigTrace*, std::vector<traced::SpecializationLevel>>> all_drafts;
  for (const worker::Answer& trace : runner.run(jobs)) {
    ConfigTrace& each = traces[first++];
    const expr::Values& values = each.tuning_case->values;
    const std::optional<messages::Problem> problem =
        trace.problem() != nullptr ? *trace.problem()
                                   : trace.result<messages::trace::Trace>().rejection;
    if (problem) {
      if (each.config_index == 0) throw each.function_case.error(*problem, values);
      each.trouble = problem->message;
      continue;
    }
    const traced::Path taken = traced::path_taken(each.function_case, values, trace);
    for (traced::Path& part : traced::split_by_size(each.function_case, taken)) {
      if (expr::holds_at(expr::all_of(part.conditions()), values)) each.path = std::move(part);
    }
    each.path.sample = each.path.typical = values;
    traced::expand_tiles(each.function_case, each.path, runner);
    const traced::TracedSteps whole = traced::read_steps(each.function_case, each.path);
    all_drafts.emplace_back(&each,
                            traced::draft_levels(each.function_case, each.path, whole, search));
  }
  search.run(runner);
  for (auto& [each, drafts] : all_drafts) {
    for (traced::SpecializationLevel& level :
         traced::choose_levels(each->function_case, each->path, std::move(drafts), search)) {
      if (!each->level && expr::holds_at(expr::all_of(level.conditions), each->tuning_case->values))
        each->level = std::move(level);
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
std::vector<LaunchCandidates> split_by_launch(const ConfigTrace& each,
                                              const traced::SpecializationLevel& level,
                                              const exporter::CompileBatch& batch) {
  std::vector<LaunchCandidates> launches;
  CompiledCandidate next{Json::object()};
  const auto end_launch = [&](const traced::TracedKernel& kernel) {
    const languages::Compiled& compiled = batch[each.batch_indices.at(launches.size())];
    if (compiled.problem() != nullptr) {
      next.dropped = compiled.problem()->message;
    } else {
      languages::Lowered lowered =
          kernel.call.kernel->lower(compiled, kernel.call.arguments, next.variant);
      exporter::append_checked(lowered, *kernel.language, next.variant);
      next.dropped = lowered.exceeded_limit;
    }
    LaunchCandidates& choice = launches.emplace_back();
    if (const auto& tuning = kernel.step->tuning; tuning && tuning->configs.size() > 1)
      choice.site = tuning->site;
    choice.candidates.push_back(std::exchange(next, {Json::object()}));
  };
  for (const traced::TracedStep& step : level.trace.steps) {
    match(
        step, end_launch, [&](const Fill& fill) { next.variant.steps.emplace_back(fill); },
        [&](const Copy& copy) { next.variant.steps.emplace_back(copy); },
        [&](const Call& call) { next.variant.steps.emplace_back(call); });
  }
  return launches;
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

void add_candidates(const ConfigTrace& each, const ConfigTrace& first,
                    const exporter::CompileBatch& batch) {
  TuningCase& tuning_case = *each.tuning_case;
  const bool is_usable = each.level && has_same_form(each, first);
  std::vector<LaunchCandidates> launches =
      is_usable ? split_by_launch(each, *each.level, batch) : std::vector<LaunchCandidates>{};
  if (each.config_index == 0 && each.level) {
    tuning_case.temporaries = each.level->trace.temporaries;
    tuning_case.launches = launches;
  }
  const std::vector<messages::trace::Tuning> sites = sites_in(first);
  for (size_t i = 0; i < tuning_case.launches.size(); ++i) {
    LaunchCandidates& choice = tuning_case.launches[i];
    for (const auto& [site, configs] : sites) {
      if (choice.site != site || each.config_index >= configs.size()) continue;
      const Json setting =
          messages::encode(messages::TuningSetting{.config = configs[each.config_index]});
      const auto is_same = [&](const CompiledCandidate& other) { return other.setting == setting; };
      if (std::any_of(choice.candidates.begin(), choice.candidates.end(), is_same)) continue;
      if (each.config_index > 0)
        choice.candidates.push_back(i < launches.size() ? launches[i].candidates.front()
                                                        : CompiledCandidate{});
      choice.candidates.back().setting = setting;
      if (!is_usable)
        choice.candidates.back().dropped =
            each.level ? "it changes the function's other steps" : each.trouble;
    }
  }
}

}  // namespace

void compile_function_candidates(std::vector<TuningCase*>& cases, const build::Project& project,
                                 worker::JobRunner& runner) {
  const manifest::FunctionSpec& spec = *cases.front()->entry->function;
  if (!spec.model || !spec.model->pretrained)
    languages::check_source_exists(spec.source, project.folder);
  traced::WeightPlan weights(Model{spec.model ? spec.model->name.value : ""});
  std::deque<ConfigTrace> traces;
  for (TuningCase* tuning_case : cases)
    traces.push_back({tuning_case, case_of(*tuning_case, project.folder, {}, weights)});
  read_traces(traces, 0, runner);
  for (size_t i = 0; i < cases.size(); ++i) {
    for (size_t config_index = 1;; ++config_index) {
      traced::SiteConfigs configs;
      for (const auto& [site, listed] : sites_in(traces[i])) {
        if (config_index < listed.size()) configs[site] = listed[config_index];
      }
      if (configs.empty()) break;
      traces.push_back(
          {cases[i], case_of(*cases[i], project.folder, configs, weights), config_index});
    }
  }
  read_traces(traces, cases.size(), runner);

  for (TuningCase* tuning_case : cases) {
    if (spec.model) tuning_case->inputs.buffers.at(weights_parameter).bytes = weights.model().bytes;
  }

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
    const auto is_of_it = [&](const ConfigTrace& other) {
      return other.tuning_case == each.tuning_case;
    };
    add_candidates(each, *std::find_if(traces.begin(), traces.end(), is_of_it), batch);
  }
}

}  // namespace precast::tune
