// The work on a manifest's `[kernel]` tables. Each front end adds offers for the recipes that are
// in its language, and they are then put in the order that the manifest gives.
#pragma once

#include <deque>
#include <functional>

#include "export/export.hpp"
#include "languages/call.hpp"
#include "languages/python_source.hpp"

namespace precast::frontend {

// A variant with hints and the general one behind it, or a single one.
struct Choice {
  Exprs conditions;
  std::vector<Variant> variants;
};

struct Rejection {
  std::string reason;
  bool is_candidate = false;  // so it is expected, and no cause for a warning
};

// What became of a recipe, for one case and target.
struct Offer {
  const manifest::VariantSpec* recipe;
  std::vector<Choice> choices{};
  std::vector<Rejection> rejections{};
};

// One entry point on one target. It fails as a whole.
struct Unit {
  const Target* target;
  uint32_t least_shared = 0;                 // of the devices that may run its code
  std::vector<std::vector<Offer>> offers{};  // by case
  bool has_failed = false;
};

struct KernelEntry {
  manifest::EntryPoint point;
  std::optional<manifest::KernelSpec> completed{};  // with the signature that was inferred
  std::vector<Case> cases{};
  std::map<const manifest::VariantSpec*, std::vector<Call>> calls{};  // one for each case
  std::vector<Unit> units{};
  std::vector<tune::Pick> picks{};  // one for each tuned recipe, and those come first
};

// One recipe, for one case and target.
struct Task {
  KernelEntry* entry;
  Unit* unit;
  const manifest::VariantSpec* recipe;
  size_t case_index;

  [[nodiscard]] const Call& call() const { return entry->calls.at(recipe).at(case_index); }
  // `requires` and `when`.
  [[nodiscard]] Exprs conditions() const;
  // Offers a variant that has no hints, unless it has an `excess` over the target's limits.
  void offer(Variant variant, Exprs conditions, uint32_t shared_bytes,
             const std::string& excess) const;
};

bool is_built_for(const manifest::VariantSpec& recipe, const Target* target);

class KernelBuild {
 public:
  KernelBuild(const Request& its_request, worker::JobRunner& its_runner, Result& its_result);

  // Once the signatures are whole.
  void bind();
  // Adds the Programs to the result.
  void assemble();

  // These pass over what has failed, and keep an Error from `work` as its entry point's.
  void for_each_unit(const std::function<void(KernelEntry&, Unit&)>& work);
  void attempt(KernelEntry& entry, Unit& unit, const std::function<void()>& work);
  void attempt_for_all_units(KernelEntry& entry, const std::function<void()>& work);

  // For a language that nvcc compiles, with one job for each task that some call can reach.
  void run_tasks(manifest::Language language,
                 const std::function<worker::Job(const Task&)>& job_for,
                 const std::function<void(const Task&, const Json&)>& receive);
  [[nodiscard]] FailureContext context_of(const KernelEntry& entry,
                                          const manifest::VariantSpec& recipe,
                                          const Target* target) const;

  const Request& request;
  worker::JobRunner& runner;
  Result& result;
  std::deque<KernelEntry> entries;

 private:
  void conclude(KernelEntry& entry, const std::set<const manifest::VariantSpec*>& accounted_for);
  void warn_never_chosen(const manifest::KernelSpec& kernel, const manifest::VariantSpec& recipe);
};

}  // namespace precast::frontend
