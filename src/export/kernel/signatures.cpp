#include "export/kernel/signatures.hpp"

#include "languages/registry.hpp"

namespace precast::exporter {
namespace {

bool is_specialized(const manifest::KernelSpec& kernel, const std::string& name) {
  return std::any_of(kernel.axes.begin(), kernel.axes.end(), [&](const manifest::Axis& axis) {
    return std::any_of(axis.names.begin(), axis.names.end(),
                       [&](const Text& each) { return each.value == name; });
  });
}

void complete_signature(KernelEntry& entry,
                        const std::vector<languages::InferredParameter>& parameters) {
  manifest::KernelSpec& kernel = entry.completed.emplace(*entry.point.kernel);
  const Location& location = kernel.variants.front().source.name.location;
  for (const languages::InferredParameter& parameter : parameters) {
    // A dynamic size that `specialize` names is a C parameter already.
    if (is_specialized(kernel, parameter.name)) continue;
    kernel.signature.push_back(
        {{parameter.name, location}, manifest::parse_type({parameter.type.name(), location})});
  }
  manifest::redeclare(entry.point, kernel);
  // The notes give shapes, which may be true of only one specialisation or variant.
  if (!kernel.axes.empty() || kernel.variants.size() > 1) return;
  for (size_t i = 0; i < parameters.size(); ++i)
    entry.point.program.parameters[i].note = parameters[i].note;
}

}  // namespace

void infer_signatures(KernelBuild& build) {
  struct PendingSignature {
    KernelEntry* entry;
    const languages::Language* language;
    languages::FailureContext context;
  };
  std::vector<PendingSignature> all_pending;
  std::vector<worker::Job> jobs;
  for (KernelEntry& entry : build.entries) {
    if (!entry.point.kernel->infers_signature) continue;
    build.attempt_for_all_targets(entry, [&] {
      const manifest::VariantSpec& spec = entry.point.kernel->variants.front();
      const languages::Language& language = languages::language_named(spec.language->name);
      // The header must be the same whichever targets are built, so this does not follow --target.
      const Target* target = spec.targets ? spec.targets->front() : find_target({"sm_90a", {}});
      languages::check_source_exists(spec.source, build.request.project);
      language.check_target(*target, spec.source.container.location);
      const languages::Call call =
          languages::bind_call(entry.point, spec, languages::list_cases(entry.point).front());
      const languages::DeclaredKernel kernel{
          &entry.point, &spec, target, build.request.project, {&call, 1}};
      jobs.push_back(language.signature_job(kernel));
      jobs.back().activity = "importing " + entry.point.program.name;
      all_pending.push_back({&entry, &language, kernel.failure_context()});
    });
  }
  const std::vector<worker::Answer> answers = build.runner.run(jobs);
  for (size_t i = 0; i < all_pending.size(); ++i) {
    const PendingSignature& pending = all_pending[i];
    build.attempt_for_all_targets(*pending.entry, [&] {
      if (const messages::Problem* problem = answers[i].problem())
        throw languages::error_from_worker(*problem, pending.context);
      complete_signature(*pending.entry, pending.language->signature(answers[i]));
    });
  }
}

}  // namespace precast::exporter
