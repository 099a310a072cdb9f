#include "export/function/functions.hpp"

#include <fmt/format.h>

#include <deque>

#include "export/function/assembly.hpp"
#include "export/function/fusion.hpp"
#include "export/function/preparation.hpp"
#include "export/function/size_ranges.hpp"
#include "manifest/function_interface.hpp"
#include "program/workspace.hpp"

namespace precast::exporter::function {
namespace {

struct CaseExport {
  explicit CaseExport(FunctionCase traced)
      : function_case(std::move(traced)), exploration(function_case) {}
  CaseExport(const CaseExport&) = delete;
  CaseExport& operator=(const CaseExport&) = delete;
  ~CaseExport() = default;

  FunctionCase function_case;
  Exploration exploration;
  std::vector<Lowering> lowerings{};
  size_t lowered = 0;
};

// The export of one function for one target. If any case fails, all of it fails.
struct TargetExport {
  TargetExport(manifest::EntryPoint* point, const Target* chip) : entry(point), target(chip) {}

  manifest::EntryPoint* entry;
  const Target* target;
  std::deque<CaseExport> cases{};
  bool has_failed = false;
};

void record_layouts(manifest::EntryPoint& entry) {
  // A dimension keeps its name even where it has one value.
  expr::Scope scope = manifest::general_scope(entry);
  scope.merge(manifest::function_scope(entry, scope));
  Parameter* parameter = entry.program.parameters.data();
  for (const manifest::ArgumentSpec* argument : entry.function->c_arguments()) {
    if (parameter->type.is_pointer && !argument->is_model) {
      parameter->layout = {manifest::resolve_sizes(argument->sizes, scope),
                           manifest::resolve_sizes(argument->strides, scope),
                           entry.function->is_output(*argument)};
    }
    ++parameter;
  }
}

// The library then computes, and names in its messages, only the readings that matter.
void drop_unused_readings(manifest::EntryPoint& entry,
                          const std::vector<const messages::trace::Trace*>& traces) {
  std::set<std::string> used{weights_parameter};
  for (const messages::trace::Trace* trace : traces)
    used.insert(trace->readings.begin(), trace->readings.end());
  for (const Expr& condition : entry.program.domain) {
    for (const expr::Variable& variable : expr::variables_in(condition)) used.insert(variable.name);
  }
  for (const manifest::Example& example : entry.function->examples) {
    for (const auto& [name, value] : example.values) used.insert(name.value);
  }
  std::erase_if(entry.program.parameters, [&](const Parameter& parameter) {
    return parameter.reading && !used.contains(parameter.name);
  });
}

void check_sources_exist(const manifest::FunctionSpec& spec, const fs::path& project) {
  if (!spec.model || !spec.model->pretrained) languages::check_source_exists(spec.source, project);
  for (const manifest::BoundState& bound : spec.state)
    languages::check_source_exists(bound.variable, project);
  for (const manifest::Reference& variable : spec.scratch)
    languages::check_source_exists(variable, project);
  for (const auto& [path, name] : spec.classes) languages::check_source_exists(name, project);
  for (const auto& each : spec.operators) {
    if (const auto& python = each->python) languages::check_source_exists(*python, project);
  }
}

// An unreadable configuration becomes an empty one, so the launch keeps its first configuration.
messages::Constants config_in(const Json& stored) {
  const auto setting =
      messages::try_decode<messages::TuningSetting>(stored).value_or(messages::TuningSetting{});
  return setting.config.value_or(messages::Constants{});
}

class Exporter {
 public:
  Exporter(const Request& request, worker::JobRunner& runner, Result& result)
      : request_(request),
        runner_(runner),
        result_(result),
        entries_(manifest::list_entry_points(*request.manifest)) {
    std::erase_if(entries_,
                  [](const manifest::EntryPoint& entry) { return entry.function == nullptr; });
    for (const auto& model : request.manifest->models)
      weights_.try_emplace(model->name.value, Model{model->name.value, model->sizes});
  }

  void run() {
    for (manifest::EntryPoint& entry : entries_) {
      for (const Target* target : targets_of(entry)) exports_.emplace_back(&entry, target);
    }
    for_each_export([&](TargetExport& target_export) {
      check_sources_exist(*target_export.entry->function, request_.project);
      start(target_export, true);
    });
    do {
      while (trace_round()) {
      }
    } while (compile_round());
    for_each_export([&](TargetExport& target_export) { finish(target_export); });
    for (manifest::EntryPoint& entry : entries_) conclude(entry);
    for (const auto& model : request_.manifest->models) conclude(*model);
  }

 private:
  template <typename Work>
  void for_each_export(const Work& work) {
    for (TargetExport& target_export : exports_) {
      if (!target_export.has_failed)
        target_export.has_failed =
            !result_.attempt(target_export.entry->program, [&] { work(target_export); });
    }
  }

  [[nodiscard]] Targets targets_of(const manifest::EntryPoint& entry) const {
    Targets targets = request_.manifest->targets;
    const std::optional<Targets>& wanted = entry.function->targets;
    std::erase_if(targets,
                  [&](const Target* target) { return wanted && !contains(*wanted, target); });
    return targets;
  }

  void start(TargetExport& target_export, bool follows_sm_count) {
    target_export.cases.clear();
    const std::vector<tune::Pick> picks =
        request_.picks_for(target_export.entry->program.name, *target_export.target);
    for (const Case& whole : languages::list_cases(*target_export.entry)) {
      if (picks.empty())
        target_export.cases.emplace_back(FunctionCase(*target_export.entry, *target_export.target,
                                                      whole, request_.project, follows_sm_count));
      for (size_t i = 0; i < picks.size(); ++i) {
        Case part = whole;
        part.labels.push_back(fmt::format("tuned{}", i + 1));
        const Exprs sizes = expr::conjuncts(picks[i].condition(whole.scope));
        part.guard.insert(part.guard.end(), sizes.begin(), sizes.end());
        FunctionCase function_case(*target_export.entry, *target_export.target, part,
                                   request_.project, follows_sm_count);
        SiteConfigs configs;
        for (const auto& [launch, candidate] : picks[i].by_launch)
          configs[launch] = config_in(candidate->setting);
        function_case.prefer(configs, sizes);
        target_export.cases.emplace_back(std::move(function_case));
      }
    }
    if (const auto& model = target_export.entry->function->model) {
      for (CaseExport& each : target_export.cases)
        each.function_case.place_weights_in(weights_.at(model->name.value));
    }
  }

  bool trace_round() {
    std::vector<worker::Job> jobs;
    for_each_export([&](TargetExport& target_export) {
      for (CaseExport& each : target_export.cases) each.exploration.request(jobs);
    });
    const std::vector<worker::Answer> answers = runner_.run(jobs);
    for_each_export([&](TargetExport& target_export) {
      try {
        for (CaseExport& each : target_export.cases)
          each.exploration.receive(answers, result_.diagnostics);
      } catch (const PinsSmCount& pin) {
        result_.diagnostics.warn(
            {fmt::format("function `{}` needs the value of the number of "
                         "multiprocessors, so on {} it always sees {}",
                         target_export.entry->function->name.value, target_export.target->name,
                         target_export.target->sm_count),
             pin.location,
             "to give it the real count, list your devices' counts: dims = { "
             "sm_count = [114, 132] }"});
        start(target_export, false);
      }
    });
    return !jobs.empty();
  }

  // Returns whether anything has to be traced again.
  bool compile_round() {
    HintSearch search;
    for_each_export([&](TargetExport& target_export) {
      for (CaseExport& each : target_export.cases) {
        for (const Path& whole : each.exploration.take_paths()) {
          for (Path& path : split_by_size(each.function_case, whole)) {
            expand_tiles(each.function_case, path, runner_);
            each.lowerings.emplace_back(each.function_case, std::move(path), search);
          }
        }
      }
    });
    search.run(runner_);
    CompileBatch batch;
    for_each_export([&](TargetExport& target_export) {
      for (CaseExport& each : target_export.cases) {
        for (size_t i = each.lowered; i < each.lowerings.size(); ++i)
          each.lowerings[i].request(search, batch);
      }
    });
    batch.run(runner_);
    search.warn_of_failures(batch, result_.diagnostics);
    bool has_retries = false;
    for_each_export([&](TargetExport& target_export) {
      const uint32_t least_shared =
          request_.least_shared(*target_export.target, targets_of(*target_export.entry));
      for (CaseExport& each : target_export.cases) {
        while (each.lowered < each.lowerings.size()) {
          Lowering& lowering = each.lowerings[each.lowered++];
          lowering.receive(batch, least_shared);
          if (const auto& launch = lowering.launch_to_retry())
            each.exploration.retry(lowering.path(), *launch);
        }
        has_retries |= !each.exploration.is_done();
      }
    });
    return has_retries;
  }

  void finish(TargetExport& target_export) {
    const manifest::FunctionSpec& spec = *target_export.entry->function;
    std::optional<Error> first_refusal;
    bool serves_a_call = false;
    for (CaseExport& each : target_export.cases) {
      for (Lowering& lowering : each.lowerings) {
        serves_a_call |= !lowering.variants().empty() && !lowering.needs_an_empty_tensor();
        if (const auto& problem = lowering.refusal(); problem && !first_refusal) {
          first_refusal = each.function_case.error(*problem, lowering.path().sample);
        }
      }
    }
    if (!serves_a_call && first_refusal) throw Error(*first_refusal);

    std::vector<Variant> all;
    for (CaseExport& each : target_export.cases) {
      for (Variant& variant : assemble(each.function_case, each.lowerings, result_.diagnostics)) {
        all.push_back(std::move(variant));
      }
    }
    if (all.empty()) {
      throw wrong_input(spec.name.location,
                        fmt::format("no call of `{}` can be accepted", spec.name.value),
                        "`dims` and `requires` never hold together");
    }
    Program& program = target_export.entry->program;
    program.variants[target_export.target] = std::move(all);
    try {
      workspace_needs(program, Sizes::up_to);
    } catch (const expr::TypeError& problem) {
      program.variants.erase(target_export.target);
      throw wrong_input(
          spec.name.location,
          fmt::format("the workspace of `{}` cannot be bounded: {}", spec.name.value,
                      problem.what()),
          "compute the size of each allocation with + - * //, cdiv, min, max and next_power_of_2");
    }
  }

  void conclude(manifest::EntryPoint& entry) {
    std::vector<const messages::trace::Trace*> traces;
    bool has_failed = false;
    for (const TargetExport& target_export : exports_) {
      if (target_export.entry != &entry) continue;
      if (target_export.has_failed)
        result_.failed.emplace(entry.program.name, target_export.target);
      has_failed |= target_export.has_failed;
      for (const CaseExport& each : target_export.cases) {
        for (const Lowering& lowering : each.lowerings) {
          traces.push_back(lowering.path().trace.get());
          pass_on_warnings(each.function_case, *traces.back());
        }
      }
    }
    if (!has_failed && !traces.empty()) warn_of_unused_keys(*entry.function, traces);
    record_layouts(entry);
    drop_unused_readings(entry, traces);
    result_.programs.push_back(std::move(entry.program));
  }

  void conclude(const manifest::ModelSpec& model) {
    WeightPlan& plan = weights_.at(model.name.value);
    const auto method = std::ranges::find(request_.manifest->functions, &model,
                                          [](const auto& each) { return each.model.get(); });
    if (!plan.jobs().empty() && !result_.diagnostics.has_failed()) {
      result_.diagnostics.attempt([&] {
        result_.programs.push_back(
            preparing_program(*method, plan, request_, runner_, result_.diagnostics));
      });
    }
    result_.models.push_back(plan.model());
  }

  void pass_on_warnings(const FunctionCase& function_case, const messages::trace::Trace& trace) {
    for (const messages::BuildWarning& warning : trace.warnings) {
      result_.diagnostics.warn(
          {fmt::format("function `{}`: {}", function_case.spec().name.value, warning.message),
           function_case.locate(warning.place), warning.hint});
    }
  }

  void warn_of_unused_keys(const manifest::FunctionSpec& spec,
                           const std::vector<const messages::trace::Trace*>& traces) {
    std::set<std::string> tuned;
    std::set<std::string> launched;
    std::set<size_t> replaced;
    for (const messages::trace::Trace* trace : traces) {
      tuned.insert(trace->tuned.begin(), trace->tuned.end());
      replaced.insert(trace->replaced.begin(), trace->replaced.end());
      for (const messages::trace::Step& step : trace->steps) {
        if (const auto* call = std::get_if<messages::trace::KernelCall>(&step))
          launched.insert(call->name);
      }
    }
    for (const auto& [kernel, settings] : spec.configs) {
      if (tuned.contains(kernel.value)) continue;
      result_.diagnostics.warn(
          {fmt::format("`{}` launches no autotuned kernel `{}`", spec.name.value, kernel.value),
           kernel.location, suggest(kernel.value, {tuned.begin(), tuned.end()})});
    }
    std::vector<Text> named;
    for (const auto& entry : spec.search) named.push_back(entry.name);
    for (const auto& entry : spec.at_run_time) named.push_back(entry.name);
    for (const Text& kernel : named) {
      if (launched.contains(kernel.value)) continue;
      result_.diagnostics.warn(
          {fmt::format("`{}` launches no kernel `{}`", spec.name.value, kernel.value),
           kernel.location, suggest(kernel.value, {launched.begin(), launched.end()})});
    }
    for (size_t i = 0; i < spec.replacements.size(); ++i) {
      const Text& helper = spec.replacements[i].helper.name;
      if (replaced.contains(i)) continue;
      result_.diagnostics.warn({fmt::format("`{}` never calls `{}`", spec.name.value, helper.value),
                                helper.location, "remove it from `replace`"});
    }
  }

  const Request& request_;
  worker::JobRunner& runner_;
  Result& result_;
  std::vector<manifest::EntryPoint> entries_;
  std::map<std::string, WeightPlan> weights_;  // by model
  std::deque<TargetExport> exports_;
};

}  // namespace

void add_functions(const Request& request, worker::JobRunner& runner, Result& result) {
  Exporter(request, runner, result).run();
}

}  // namespace precast::exporter::function
