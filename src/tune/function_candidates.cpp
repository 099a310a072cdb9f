// A function is traced once for each place in its launches' lists of configurations, with every
// launch at that place. So the traces number as many as the longest list, not as all of them.
#include <deque>

#include "export/function/fusion.hpp"
#include "export/function/lowering.hpp"
#include "expr/search.hpp"
#include "languages/cuda/jobs.hpp"
#include "languages/tilelang/launches.hpp"
#include "languages/triton/compilation.hpp"
#include "tune/tuning_cases.hpp"

namespace precast::tune {
namespace {

namespace traced = frontend::function;

struct Reading {
  Contest* contest;
  traced::Subject subject;
  size_t place = 0;
  traced::Path path{};
  std::optional<traced::Tier> tier{};
  std::string trouble{};
  size_t first_job = 0;
};

traced::Subject subject_of(const Contest& contest, const fs::path& project, const Json& configs) {
  const std::vector<frontend::Case> cases = frontend::list_cases(*contest.entry);
  const auto where = std::find_if(cases.begin(), cases.end() - 1, [&](const frontend::Case& each) {
    return expr::holds_at(expr::all_of(each.guard), contest.values);
  });
  traced::Subject subject(*contest.entry, *contest.target, *where, project, true);
  subject.prefer(configs);
  return subject;
}

void read_traces(std::deque<Reading>& readings, size_t first, worker::JobRunner& runner) {
  std::vector<worker::Job> jobs;
  for (size_t i = first; i < readings.size(); ++i) {
    jobs.push_back({readings[i].subject.trace_request(readings[i].contest->values, {}),
                    "tracing " + readings[i].subject.program().name});
  }
  for (const worker::Answer& trace : runner.run(jobs)) {
    Reading& reading = readings[first++];
    const expr::Values& values = reading.contest->values;
    if (const Json failure = trace->value("error", trace->value("rejection", Json()));
        !failure.is_null()) {
      if (reading.place == 0) throw reading.subject.error(failure, values);
      reading.trouble = failure.at("message");
      continue;
    }
    reading.path = traced::path_taken(reading.subject, values, trace);
    traced::expand_tiles(reading.subject, reading.path, runner);
    const traced::Trace whole = traced::read_trace(reading.subject, reading.path);
    for (traced::Tier& tier : traced::list_tiers(reading.subject, reading.path, whole)) {
      if (!reading.tier && expr::holds_at(expr::all_of(tier.conditions), values))
        reading.tier = std::move(tier);
    }
  }
}

std::vector<const Json*> launches_in(const Reading& reading) {
  std::vector<const Json*> steps;
  for (const Json& step : reading.path.trace->at("steps")) {
    if (step.contains("site")) steps.push_back(&step);
  }
  return steps;
}

// The steps, cut after each launch or TileLang program.
std::vector<Stage> stages_of(const Reading& reading, const traced::Tier& tier,
                             const std::vector<worker::Answer>& answers) {
  std::vector<Stage> stages;
  Entrant next{Json::object()};
  size_t job = reading.first_job;
  const Target& target = *reading.contest->target;
  for (const traced::TracedStep& step : tier.trace.steps) {
    if (const auto* fill = std::get_if<Fill>(&step)) next.variant.steps.emplace_back(*fill);
    if (const auto* copy = std::get_if<Copy>(&step)) next.variant.steps.emplace_back(*copy);
    const auto* launch = std::get_if<traced::TracedLaunch>(&step);
    const auto* program = std::get_if<traced::TracedProgram>(&step);
    if (launch == nullptr && program == nullptr) continue;
    Stage& stage = stages.emplace_back();
    const Json& answer = *answers[job++];
    if (answer.contains("error")) {
      next.dropped = answer["error"].at("message");
    } else if (launch != nullptr) {
      next.dropped = frontend::triton::append_launch(answer, launch->draft, launch->parameters,
                                                     target, next.variant)
                         .excess;
    } else {
      auto lowered =
          frontend::tilelang::read_launches(answer, program->values, target, next.variant);
      frontend::tilelang::append_as_checked(lowered, next.variant);
    }
    if (launch != nullptr && launch->step->at("configs").size() > 1)
      stage.launch = launch->step->at("site");
    stage.entrants.push_back(std::exchange(next, {Json::object()}));
  }
  return stages;
}

bool has_same_form(const Reading& reading, const Reading& first) {
  const auto form_of = [](const Reading& each) {
    Strings form =
        map_to_strings(launches_in(each), [](const Json* step) { return step->at("site"); });
    for (const Json& storage : each.path.trace->at("storages"))
      form.push_back(storage.value("bytes", ""));
    return form;
  };
  return form_of(reading) == form_of(first);
}

void add_entrants(const Reading& reading, const Reading& first,
                  const std::vector<worker::Answer>& answers) {
  Contest& contest = *reading.contest;
  const bool is_usable = reading.tier && has_same_form(reading, first);
  std::vector<Stage> stages =
      is_usable ? stages_of(reading, *reading.tier, answers) : std::vector<Stage>{};
  if (reading.place == 0 && reading.tier) {
    contest.temporaries = reading.tier->trace.temporaries;
    contest.stages = stages;
  }
  for (size_t i = 0; i < contest.stages.size(); ++i) {
    Stage& stage = contest.stages[i];
    for (const Json* step : launches_in(first)) {
      const Json& configs = step->at("configs");
      if (stage.launch != step->value("site", "") || reading.place >= configs.size()) continue;
      const Json setting{{"config", configs[reading.place]}};
      const auto is_same = [&](const Entrant& other) { return other.setting == setting; };
      if (std::any_of(stage.entrants.begin(), stage.entrants.end(), is_same)) continue;
      if (reading.place > 0)
        stage.entrants.push_back(i < stages.size() ? stages[i].entrants.front() : Entrant{});
      stage.entrants.back().setting = setting;
      if (!is_usable)
        stage.entrants.back().dropped =
            reading.tier ? "it changes the function's other steps" : reading.trouble;
    }
  }
}

}  // namespace

void enter_function(std::vector<Contest*>& contests, const build::Project& project,
                    worker::JobRunner& runner) {
  frontend::check_source_exists(contests.front()->entry->function->source, project.folder);
  std::deque<Reading> readings;
  for (Contest* contest : contests)
    readings.push_back({contest, subject_of(*contest, project.folder, Json::object())});
  read_traces(readings, 0, runner);
  for (size_t i = 0; i < contests.size(); ++i) {
    for (size_t place = 1;; ++place) {
      Json configs = Json::object();
      for (const Json* step : launches_in(readings[i])) {
        if (place < step->at("configs").size())
          configs[step->value("site", "")] = step->at("configs")[place];
      }
      if (configs.empty()) break;
      readings.push_back({contests[i], subject_of(*contests[i], project.folder, configs), place});
    }
  }
  read_traces(readings, contests.size(), runner);

  std::vector<worker::Job> jobs;
  for (Reading& reading : readings) {
    reading.first_job = jobs.size();
    if (!reading.tier) continue;
    for (worker::Job& job : traced::jobs_of(reading.subject, reading.path, *reading.tier))
      jobs.push_back(std::move(job));
  }
  const std::vector<worker::Answer> answers = frontend::cuda::run_then_compile(runner, jobs);
  for (const Reading& reading : readings) {
    const auto is_of_it = [&](const Reading& other) { return other.contest == reading.contest; };
    add_entrants(reading, *std::find_if(readings.begin(), readings.end(), is_of_it), answers);
  }
}

}  // namespace precast::tune
