#include "languages/triton/language.hpp"

#include <fmt/format.h>

#include <deque>

#include "export/kernel/selection.hpp"
#include "languages/triton/names.hpp"

namespace precast::frontend::triton {
namespace {

// One recipe of an entry point on one target.
struct Source {
  const std::vector<Call>* calls;  // one for each case
  DraftContext context;
  Description description{};
};

struct RecipeSelection {
  const manifest::VariantSpec* recipe;
  Selection selection;
};

// What is Triton's of a unit.
struct Part {
  std::deque<Source> sources{};
  std::vector<std::vector<RecipeSelection>> selections{};  // by case
};

class FrontEnd {
 public:
  explicit FrontEnd(KernelBuild& build) : build_(build) {}

  void run() {
    build_.for_each_unit([&](KernelEntry& entry, Unit& unit) { list_sources(entry, unit); });
    describe();
    for (KernelEntry& entry : build_.entries) check(entry);
    build_.for_each_unit([&](KernelEntry& entry, Unit& unit) { start_selections(entry, unit); });
    while (compile_round()) {
    }
    build_.for_each_unit([&](KernelEntry& entry, Unit& unit) {
      for (size_t i = 0; i < entry.cases.size(); ++i) {
        for (auto& [recipe, selection] : parts_[&unit].selections[i]) {
          unit.offers[i].push_back(
              {recipe, std::move(selection.choices()), selection.rejections()});
        }
      }
    });
  }

 private:
  void list_sources(const KernelEntry& entry, const Unit& unit) {
    for (const manifest::VariantSpec& recipe : entry.point.kernel->recipes) {
      if (recipe.language != manifest::Language::triton || !is_built_for(recipe, unit.target))
        continue;
      Source& source = parts_[&unit].sources.emplace_back(
          Source{&entry.calls.at(&recipe),
                 {&entry.point, &recipe, nullptr, build_.context_of(entry, recipe, unit.target)}});
      source.context.description = &source.description;
    }
  }

  void describe() {
    std::vector<worker::Job> jobs;
    std::map<const Source*, size_t> job_of;
    build_.for_each_unit([&](KernelEntry& entry, Unit& unit) {
      for (const Source& source : parts_[&unit].sources) {
        job_of[&source] = jobs.size();
        jobs.push_back(
            {describe_request(*source.context.recipe, *unit.target, *source.calls),
             fmt::format("importing {} for {}", entry.point.program.name, unit.target->name)});
        jobs.back().followers = 2 * source.calls->size();  // with hints and without
      }
    });
    const std::vector<worker::Answer> answers = build_.runner.run(jobs);
    build_.for_each_unit([&](KernelEntry& /*entry*/, Unit& unit) {
      for (Source& source : parts_[&unit].sources) {
        const worker::Answer& answer = answers[job_of.at(&source)];
        if (answer->contains("error"))
          throw error_from_worker(answer->at("error"), source.context.failure);
        source.description = read_description(answer);
        for (const Json& note : answer->at("warnings")) {
          build_.result.diagnostics.warn({note.at("message"),
                                          location_in_python(note, build_.request.project,
                                                             source.context.recipe->name.location),
                                          note.at("hint")});
        }
      }
    });
  }

  void check(KernelEntry& entry) {
    std::vector<DescribedRecipe> described;
    std::set<const manifest::VariantSpec*> seen;
    for (const Unit& unit : entry.units) {
      if (unit.has_failed) continue;
      for (const Source& source : parts_[&unit].sources) {
        described.push_back({source.context.recipe, &source.description});
        seen.insert(source.context.recipe);
      }
    }
    const manifest::KernelSpec& kernel = *entry.point.kernel;
    build_.attempt_for_all_units(
        entry, [&] { check_names(kernel, described, seen.size() < kernel.recipes.size()); });
  }

  void start_selections(const KernelEntry& entry, const Unit& unit) {
    Part& part = parts_[&unit];
    part.selections.resize(entry.cases.size());
    for (size_t i = 0; i < entry.cases.size(); ++i) {
      if (!build_.request.wants(entry.cases[i].guard)) continue;
      for (const Source& source : part.sources) {
        for (std::vector<Candidate>& candidates :
             group_candidates(source.description.outcomes(i))) {
          part.selections[i].push_back(
              {source.context.recipe,
               Selection((*source.calls)[i], std::move(candidates), source.context,
                         unit.least_shared, build_.request)});
        }
      }
    }
  }

  template <typename Work>
  void for_each_open_selection(const Work& work) {
    build_.for_each_unit([&](KernelEntry& /*entry*/, Unit& unit) {
      for (std::vector<RecipeSelection>& of_case : parts_[&unit].selections) {
        for (RecipeSelection& entry : of_case) {
          if (!entry.selection.is_done()) work(entry.selection);
        }
      }
    });
  }

  bool compile_round() {
    std::vector<worker::Job> jobs;
    for_each_open_selection(
        [&](Selection& selection) { selection.request(jobs, build_.result.diagnostics); });
    const std::vector<worker::Answer> answers = build_.runner.run(jobs);
    for_each_open_selection([&](Selection& selection) { selection.receive(answers); });
    return !jobs.empty();
  }

  KernelBuild& build_;
  std::map<const Unit*, Part> parts_;
};

}  // namespace

void offer_kernels(KernelBuild& build) { FrontEnd(build).run(); }

Strings parameter_names(const manifest::Reference& source, const Target& target,
                        const fs::path& project, worker::JobRunner& runner) {
  check_source_exists(source, project);
  const manifest::VariantSpec recipe{.name = source.name, .source = source};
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
