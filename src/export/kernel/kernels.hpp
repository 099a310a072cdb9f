// The state of exporting a manifest's `[kernel]` tables. The other files of this folder are the
// stages.
#pragma once

#include <deque>
#include <functional>

#include "export/export.hpp"
#include "languages/call.hpp"
#include "languages/python_source.hpp"

namespace precast::exporter {

// The variants of one call, with fewer and fewer hints. So far, each has the name of its level.
struct VariantGroup {
  Exprs conditions;
  std::vector<Variant> variants;
};

struct Rejection {
  std::string reason;
  bool is_candidate = false;  // one of several candidates, so rejecting it needs no warning
};

// The result of compiling one VariantSpec, for one case and target.
struct SpecResult {
  const manifest::VariantSpec* spec;
  std::vector<VariantGroup> groups{};
  std::vector<Rejection> rejections{};
};

// The build of one entry point for one target. If any case fails, all of it fails.
struct TargetBuild {
  const Target* target;
  // The least shared memory, in bytes, of any device that may run this target's code.
  uint32_t least_shared = 0;
  std::vector<std::vector<SpecResult>> results{};  // by case
  bool has_failed = false;
};

struct KernelEntry {
  manifest::EntryPoint point;
  std::optional<manifest::KernelSpec> completed{};  // with the signature that was inferred
  std::vector<Case> cases{};
  std::map<const manifest::VariantSpec*, std::vector<languages::Call>> calls{};  // for each case
  std::vector<TargetBuild> targets{};
  std::vector<tune::Pick> picks{};  // one for each tuned variant; those come first in `variants`
};

bool is_built_for(const manifest::VariantSpec& spec, const Target* target);

class KernelBuild {
 public:
  KernelBuild(const Request& its_request, worker::JobRunner& its_runner, Result& its_result);

  // Lists the cases and binds their calls. Every signature must be complete by then.
  void bind();
  // Adds the Programs to the result.
  void assemble();

  // These skip targets that have already failed. An Error from `work` is recorded for its entry
  // point.
  void for_each_target(const std::function<void(KernelEntry&, TargetBuild&)>& work);
  void attempt(KernelEntry& entry, TargetBuild& target_build, const std::function<void()>& work);
  void attempt_for_all_targets(KernelEntry& entry, const std::function<void()>& work);

  const Request& request;
  worker::JobRunner& runner;
  Result& result;
  std::deque<KernelEntry> entries;

 private:
  void conclude(KernelEntry& entry, const std::set<const manifest::VariantSpec*>& built_or_dropped);
  void warn_never_chosen(const manifest::KernelSpec& kernel, const manifest::VariantSpec& spec);
};

}  // namespace precast::exporter
