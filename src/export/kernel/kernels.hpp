// The work on a manifest's `[kernel]` tables, which the other files of this folder carry out.
#pragma once

#include <deque>
#include <functional>

#include "export/export.hpp"
#include "languages/call.hpp"
#include "languages/python_source.hpp"

namespace precast::exporter {

// A variant with hints and the general one behind it, or a single one.
struct VariantGroup {
  Exprs conditions;
  std::vector<Variant> variants;
};

struct Rejection {
  std::string reason;
  bool is_candidate = false;  // so it is expected, and no cause for a warning
};

// What became of a declared variant, for one case and target.
struct SpecResult {
  const manifest::VariantSpec* declared;
  std::vector<VariantGroup> groups{};
  std::vector<Rejection> rejections{};
};

// One entry point on one target. It fails as a whole.
struct TargetBuild {
  const Target* target;
  uint32_t least_shared = 0;                       // of the devices that may run its code
  std::vector<std::vector<SpecResult>> results{};  // by case
  bool has_failed = false;
};

struct KernelEntry {
  manifest::EntryPoint point;
  std::optional<manifest::KernelSpec> completed{};  // with the signature that was inferred
  std::vector<Case> cases{};
  std::map<const manifest::VariantSpec*, std::vector<languages::Call>>
      calls{};  // one for each case
  std::vector<TargetBuild> targets{};
  std::vector<tune::Pick> picks{};  // one for each tuned declared variant, and those come first
};

bool is_built_for(const manifest::VariantSpec& declared, const Target* target);

class KernelBuild {
 public:
  KernelBuild(const Request& its_request, worker::JobRunner& its_runner, Result& its_result);

  // Once the signatures are whole.
  void bind();
  // Adds the Programs to the result.
  void assemble();

  // These pass over what has failed, and keep an Error from `work` as its entry point's.
  void for_each_target(const std::function<void(KernelEntry&, TargetBuild&)>& work);
  void attempt(KernelEntry& entry, TargetBuild& target_build, const std::function<void()>& work);
  void attempt_for_all_targets(KernelEntry& entry, const std::function<void()>& work);

  const Request& request;
  worker::JobRunner& runner;
  Result& result;
  std::deque<KernelEntry> entries;

 private:
  void conclude(KernelEntry& entry, const std::set<const manifest::VariantSpec*>& accounted_for);
  void warn_never_chosen(const manifest::KernelSpec& kernel, const manifest::VariantSpec& declared);
};

}  // namespace precast::exporter
