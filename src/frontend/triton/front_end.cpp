#include "frontend/triton/front_end.hpp"

#include <fmt/format.h>

#include <deque>

#include "frontend/triton/assembly.hpp"
#include "frontend/triton/names.hpp"

namespace precast::frontend::triton {
namespace {

// One recipe of an entry point on one target.
struct Source {
  const std::vector<Call>* calls;  // one for each case
  DraftContext context;
  Description description{};
};

// One entry point on one target. It fails as a whole.
struct Unit {
  const Target* target;
  std::deque<Source> sources{};
  std::vector<std::vector<RecipeSelection>> selections{};  // by case
  bool has_failed = false;
};

struct Entry {
  manifest::EntryPoint point;
  std::vector<Case> cases{};
  std::deque<std::vector<Call>> calls{};  // by recipe, then by case
  std::deque<Unit> units{};
};

class FrontEnd {
 public:
  FrontEnd(const Request& request, worker::JobRunner& runner, Result& result)
      : request_(request), targets_(request.manifest->targets), runner_(runner), result_(result) {}

  void run() {
    for (manifest::EntryPoint& point : manifest::list_entry_points(*request_.manifest)) {
      if (point.kernel != nullptr) bind(entries_.emplace_back(Entry{std::move(point)}));
    }
    describe();
    for (Entry& entry : entries_) check(entry);
    for_each_unit([&](Entry& entry, Unit& unit) { start_selections(entry, unit); });
    while (compile_round()) {
    }
    std::set<const manifest::Recipe*> accounted_for;
    for_each_unit([&](Entry& entry, Unit& unit) {
      for (size_t i = 0; i < entry.cases.size(); ++i) {
        assemble_case(entry.cases[i], *unit.target, unit.selections[i], entry.point.program,
                      accounted_for, result_.diagnostics);
      }
    });
    for (Entry& entry : entries_) conclude(entry, accounted_for);
  }

 private:
  template <typename Work>
  void for_each_unit(const Work& work) {
    for (Entry& entry : entries_) {
      for (Unit& unit : entry.units) {
        if (!unit.has_failed)
          unit.has_failed = !result_.attempt(entry.point.program, [&] { work(entry, unit); });
      }
    }
  }

  template <typename Work>
  void attempt_for_all_units(Entry& entry, const Work& work) {
    if (result_.attempt(entry.point.program, work)) return;
    for (Unit& unit : entry.units) unit.has_failed = true;
  }

  void bind(Entry& entry) {
    for (const Target* target : targets_) entry.units.push_back({target});
    attempt_for_all_units(entry, [&] {
      entry.cases = list_cases(entry.point);
      for (const manifest::Recipe& recipe : entry.point.kernel->recipes) {
        check_source_exists(recipe.source, request_.project);
        std::vector<Call>& calls = entry.calls.emplace_back();
        for (const Case& where : entry.cases)
          calls.push_back(bind_call(entry.point, recipe, where));
        for (Unit& unit : entry.units) {
          if (recipe.targets && !contains(*recipe.targets, unit.target)) continue;
          const FailureContext failure{entry.point.kernel->name.value, &recipe.source, unit.target,
                                       request_.project};
          Source& source =
              unit.sources.emplace_back(Source{&calls, {&entry.point, &recipe, nullptr, failure}});
          source.context.description = &source.description;
        }
      }
    });
  }

  void describe() {
    std::vector<worker::Job> jobs;
    std::map<const Source*, size_t> job_of;
    for_each_unit([&](Entry& entry, Unit& unit) {
      for (const Source& source : unit.sources) {
        job_of[&source] = jobs.size();
        jobs.push_back(
            {describe_request(*source.context.recipe, *unit.target, *source.calls),
             fmt::format("importing {} for {}", entry.point.program.name, unit.target->name)});
      }
    });
    const std::vector<worker::Answer> answers = runner_.run(jobs);
    for_each_unit([&](Entry& /*entry*/, Unit& unit) {
      for (Source& source : unit.sources) {
        const worker::Answer& answer = answers[job_of.at(&source)];
        if (answer->contains("error"))
          throw error_from_worker(answer->at("error"), source.context.failure);
        source.description = read_description(answer);
        for (const Json& note : answer->at("warnings")) {
          result_.diagnostics.warn(
              {note.at("message"),
               location_in_python(note, request_.project, source.context.recipe->name.location),
               note.at("hint")});
        }
      }
    });
  }

  void check(Entry& entry) {
    std::vector<DescribedRecipe> described;
    std::set<const manifest::Recipe*> seen;
    for (const Unit& unit : entry.units) {
      if (unit.has_failed) continue;
      for (const Source& source : unit.sources) {
        described.push_back({source.context.recipe, &source.description});
        seen.insert(source.context.recipe);
      }
    }
    const manifest::KernelSpec& kernel = *entry.point.kernel;
    attempt_for_all_units(
        entry, [&] { check_names(kernel, described, seen.size() < kernel.recipes.size()); });
  }

  void start_selections(const Entry& entry, Unit& unit) const {
    const uint32_t least_shared = request_.least_shared(*unit.target, targets_of(entry));
    unit.selections.resize(entry.cases.size());
    for (size_t i = 0; i < entry.cases.size(); ++i) {
      for (const Source& source : unit.sources) {
        for (std::vector<Candidate>& candidates :
             group_candidates(source.description.outcomes(i))) {
          unit.selections[i].push_back(
              {source.context.recipe,
               Selection((*source.calls)[i], std::move(candidates), source.context, least_shared)});
        }
      }
    }
  }

  static Targets targets_of(const Entry& entry) {
    Targets targets;
    for (const Unit& unit : entry.units) {
      if (!unit.sources.empty()) targets.push_back(unit.target);
    }
    return targets;
  }

  template <typename Work>
  void for_each_open_selection(const Work& work) {
    for_each_unit([&](Entry& /*entry*/, Unit& unit) {
      for (std::vector<RecipeSelection>& of_case : unit.selections) {
        for (RecipeSelection& entry : of_case) {
          if (!entry.selection.is_done()) work(entry.selection);
        }
      }
    });
  }

  bool compile_round() {
    std::vector<worker::Job> jobs;
    for_each_open_selection(
        [&](Selection& selection) { selection.request(jobs, result_.diagnostics); });
    const std::vector<worker::Answer> answers = runner_.run(jobs);
    for_each_open_selection([&](Selection& selection) { selection.receive(answers); });
    return !jobs.empty();
  }

  void conclude(Entry& entry, const std::set<const manifest::Recipe*>& accounted_for) {
    const manifest::KernelSpec& kernel = *entry.point.kernel;
    Program& program = entry.point.program;
    bool has_failed = false;
    for (const Unit& unit : entry.units) {
      if (unit.has_failed) result_.failed.emplace(program.name, unit.target);
      has_failed |= unit.has_failed;
    }
    if (!has_failed && program.variants.empty() && !targets_of(entry).empty()) {
      result_.attempt(program, [&] {
        throw wrong_input(kernel.name.location,
                          fmt::format("no call of `{}` can be accepted", program.name),
                          "`requires` and each `when` never hold together");
      });
      for (const Unit& unit : entry.units) result_.failed.emplace(program.name, unit.target);
    } else if (!has_failed) {
      for (const manifest::Recipe& recipe : kernel.recipes) {
        if (!accounted_for.contains(&recipe)) warn_never_chosen(kernel, recipe);
      }
    }
    result_.programs.push_back(std::move(program));
  }

  void warn_never_chosen(const manifest::KernelSpec& kernel, const manifest::Recipe& recipe) {
    const bool is_built =
        !recipe.targets || std::any_of(targets_.begin(), targets_.end(), [&](const Target* t) {
          return contains(*recipe.targets, t);
        });
    if (!is_built && !request_.has_all_targets) return;
    result_.diagnostics.warn(
        {fmt::format("variant `{}` of `{}` can never be chosen", recipe.name.value,
                     kernel.name.value),
         recipe.name.location,
         is_built ? "earlier variants take every call that its `when` allows; reorder or remove it"
                  : "none of its `targets` is among the library's"});
  }

  const Request& request_;
  const Targets& targets_;
  worker::JobRunner& runner_;
  Result& result_;
  std::deque<Entry> entries_;
};

}  // namespace

void add_kernels(const Request& request, worker::JobRunner& runner, Result& result) {
  FrontEnd(request, runner, result).run();
}

Strings parameter_names(const manifest::Reference& source, const Target& target,
                        const fs::path& project, worker::JobRunner& runner) {
  check_source_exists(source, project);
  const manifest::Recipe recipe{.name = source.name, .source = source};
  const worker::Answer answer =
      runner.run({{describe_request(recipe, target, {}), "importing " + source.name.value}})
          .front();
  if (answer->contains("error")) {
    throw error_from_worker(answer->at("error"), {source.name.value, &source, &target, project});
  }
  return map_to_strings(read_description(answer).parameters,
                        [](const KernelParameter& parameter) { return parameter.name; });
}

}  // namespace precast::frontend::triton
