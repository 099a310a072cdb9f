#include "export/function/functions.hpp"

#include <fmt/format.h>

#include <deque>

#include "export/function/assembly.hpp"
#include "export/function/fusion.hpp"
#include "languages/cuda/jobs.hpp"
#include "manifest/function_interface.hpp"
#include "program/workspace.hpp"

namespace precast::frontend::function {
namespace {

struct Survey {
  explicit Survey(Subject traced) : subject(std::move(traced)), exploration(subject) {}
  Survey(const Survey&) = delete;
  Survey& operator=(const Survey&) = delete;
  ~Survey() = default;

  Subject subject;
  Exploration exploration;
  std::vector<Lowering> lowerings{};
  size_t lowered = 0;
};

// One function on one target. It fails as a whole.
struct Export {
  Export(manifest::EntryPoint* point, const Target* chip) : entry(point), target(chip) {}

  manifest::EntryPoint* entry;
  const Target* target;
  std::deque<Survey> surveys{};  // by case
  bool has_failed = false;
};

void record_layouts(manifest::EntryPoint& entry) {
  // A dimension keeps its name even where it has one value.
  expr::Scope scope = manifest::general_scope(entry);
  scope.merge(manifest::function_scope(entry, scope));
  Parameter* parameter = entry.program.parameters.data();
  for (const manifest::ArgumentSpec* argument : entry.function->c_arguments()) {
    if (parameter->type.is_pointer) {
      parameter->layout = {manifest::resolve_sizes(argument->sizes, scope),
                           manifest::resolve_sizes(argument->strides, scope),
                           entry.function->is_output(*argument)};
    }
    ++parameter;
  }
}

void check_sources_exist(const manifest::FunctionSpec& spec, const fs::path& project) {
  check_source_exists(spec.source, project);
  for (const manifest::BoundState& bound : spec.state) check_source_exists(bound.variable, project);
  for (const manifest::Reference& variable : spec.scratch) check_source_exists(variable, project);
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
  }

  void run() {
    for (manifest::EntryPoint& entry : entries_) {
      for (const Target* target : targets_of(entry)) exports_.emplace_back(&entry, target);
    }
    for_each_export([&](Export& unit) {
      check_sources_exist(*unit.entry->function, request_.project);
      start(unit, true);
    });
    do {
      while (trace_round()) {
      }
    } while (compile_round());
    for_each_export([&](Export& unit) { finish(unit); });
    for (manifest::EntryPoint& entry : entries_) conclude(entry);
  }

 private:
  template <typename Work>
  void for_each_export(const Work& work) {
    for (Export& unit : exports_) {
      if (!unit.has_failed)
        unit.has_failed = !result_.attempt(unit.entry->program, [&] { work(unit); });
    }
  }

  [[nodiscard]] Targets targets_of(const manifest::EntryPoint& entry) const {
    Targets targets = request_.manifest->targets;
    const std::optional<Targets>& wanted = entry.function->targets;
    std::erase_if(targets,
                  [&](const Target* target) { return wanted && !contains(*wanted, target); });
    return targets;
  }

  void start(Export& unit, bool follows_sm_count) const {
    unit.surveys.clear();
    const std::vector<tune::Pick> picks =
        request_.picks_for(unit.entry->program.name, *unit.target);
    for (const Case& whole : list_cases(*unit.entry)) {
      if (picks.empty())
        unit.surveys.emplace_back(
            Subject(*unit.entry, *unit.target, whole, request_.project, follows_sm_count));
      for (size_t i = 0; i < picks.size(); ++i) {
        Case part = whole;
        part.labels.push_back(fmt::format("tuned{}", i + 1));
        const Exprs sizes = expr::conjuncts(picks[i].condition(whole.scope));
        part.guard.insert(part.guard.end(), sizes.begin(), sizes.end());
        Subject subject(*unit.entry, *unit.target, part, request_.project, follows_sm_count);
        Json configs = Json::object();
        for (const auto& [launch, candidate] : picks[i].by_launch)
          configs[launch] = candidate->setting.value("config", Json::object());
        subject.prefer(configs, sizes);
        unit.surveys.emplace_back(std::move(subject));
      }
    }
  }

  bool trace_round() {
    std::vector<worker::Job> jobs;
    for_each_export([&](Export& unit) {
      for (Survey& survey : unit.surveys) survey.exploration.request(jobs);
    });
    const std::vector<worker::Answer> answers = runner_.run(jobs);
    for_each_export([&](Export& unit) {
      try {
        for (Survey& survey : unit.surveys)
          survey.exploration.receive(answers, result_.diagnostics);
      } catch (const PinsSmCount& pin) {
        result_.diagnostics.warn({fmt::format("function `{}` needs the value of the number of "
                                              "multiprocessors, so on {} it is always told {}",
                                              unit.entry->function->name.value, unit.target->name,
                                              unit.target->sm_count),
                                  pin.location,
                                  "to have it told the truth, list your devices' counts: dims = { "
                                  "sm_count = [114, 132] }"});
        start(unit, false);
      }
    });
    return !jobs.empty();
  }

  // Returns whether anything has to be traced again.
  bool compile_round() {
    std::vector<worker::Job> jobs;
    for_each_export([&](Export& unit) {
      for (Survey& survey : unit.surveys) {
        for (Path& path : survey.exploration.take_paths()) {
          expand_tiles(survey.subject, path, runner_);
          survey.lowerings.emplace_back(survey.subject, std::move(path)).request(jobs);
        }
      }
    });
    const std::vector<worker::Answer> answers = cuda::run_then_compile(runner_, jobs);
    bool has_retries = false;
    for_each_export([&](Export& unit) {
      const uint32_t least_shared = request_.least_shared(*unit.target, targets_of(*unit.entry));
      for (Survey& survey : unit.surveys) {
        while (survey.lowered < survey.lowerings.size()) {
          Lowering& lowering = survey.lowerings[survey.lowered++];
          lowering.receive(answers, least_shared);
          if (const auto& launch = lowering.launch_to_retry())
            survey.exploration.retry(lowering.path(), *launch);
        }
        has_retries |= !survey.exploration.is_done();
      }
    });
    return has_retries;
  }

  void finish(Export& unit) {
    const manifest::FunctionSpec& spec = *unit.entry->function;
    std::optional<Error> first_refusal;
    bool serves_a_call = false;
    for (Survey& survey : unit.surveys) {
      for (Lowering& lowering : survey.lowerings) {
        serves_a_call |= !lowering.variants().empty() && !lowering.needs_an_empty_tensor();
        if (const std::optional<Json>& failure = lowering.refusal(); failure && !first_refusal) {
          first_refusal = survey.subject.error(*failure, lowering.path().witness);
        }
      }
    }
    if (!serves_a_call && first_refusal) throw Error(*first_refusal);

    std::vector<Variant> all;
    for (Survey& survey : unit.surveys) {
      for (Variant& variant : assemble(survey.subject, survey.lowerings, result_.diagnostics)) {
        all.push_back(std::move(variant));
      }
    }
    if (all.empty()) {
      throw wrong_input(spec.name.location,
                        fmt::format("no call of `{}` can be accepted", spec.name.value),
                        "`dims` and `requires` never hold together");
    }
    Program& program = unit.entry->program;
    program.variants[unit.target] = std::move(all);
    try {
      workspace_needs(program, Sizes::up_to);
    } catch (const expr::TypeError& problem) {
      program.variants.erase(unit.target);
      throw wrong_input(
          spec.name.location,
          fmt::format("the workspace of `{}` cannot be bounded: {}", spec.name.value,
                      problem.what()),
          "compute the size of each allocation with + - * //, cdiv, min, max and next_power_of_2");
    }
  }

  void conclude(manifest::EntryPoint& entry) {
    std::vector<const Json*> traces;
    bool has_failed = false;
    for (const Export& unit : exports_) {
      if (unit.entry != &entry) continue;
      if (unit.has_failed) result_.failed.emplace(entry.program.name, unit.target);
      has_failed |= unit.has_failed;
      for (const Survey& survey : unit.surveys) {
        for (const Lowering& lowering : survey.lowerings) {
          traces.push_back(lowering.path().trace.get());
          pass_on_warnings(survey.subject, *traces.back());
        }
      }
    }
    if (!has_failed && !traces.empty()) warn_of_idle_keys(*entry.function, traces);
    record_layouts(entry);
    result_.programs.push_back(std::move(entry.program));
  }

  void pass_on_warnings(const Subject& subject, const Json& trace) {
    for (const Json& warning : trace.value("warnings", Json::array())) {
      result_.diagnostics.warn({fmt::format("function `{}`: {}", subject.spec().name.value,
                                            warning.at("message").get<std::string>()),
                                subject.locate(warning), warning.at("hint")});
    }
  }

  void warn_of_idle_keys(const manifest::FunctionSpec& spec,
                         const std::vector<const Json*>& traces) {
    std::set<std::string> tuned;
    std::set<std::string> launched;
    std::set<size_t> replaced;
    for (const Json* trace : traces) {
      tuned.merge(trace->value("tuned", std::set<std::string>{}));
      for (const Json& step : trace->value("steps", Json::array()))
        launched.insert(step.value("name", ""));
      replaced.merge(trace->value("replaced", std::set<size_t>{}));
    }
    for (const auto& [kernel, settings] : spec.configs) {
      if (tuned.contains(kernel.value)) continue;
      result_.diagnostics.warn(
          {fmt::format("`{}` launches no autotuned kernel `{}`", spec.name.value, kernel.value),
           kernel.location, suggest(kernel.value, {tuned.begin(), tuned.end()})});
    }
    for (const auto& [kernel, rows] : spec.search) {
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
  std::deque<Export> exports_;
};

}  // namespace

void add_functions(const Request& request, worker::JobRunner& runner, Result& result) {
  Exporter(request, runner, result).run();
}

}  // namespace precast::frontend::function
