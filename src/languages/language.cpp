#include "languages/language.hpp"

#include <stdexcept>

#include "expr/reasoning.hpp"

namespace precast::languages {

const messages::Problem* Compiled::problem() const {
  return second_answer.has_arrived() ? second_answer.problem() : answer.problem();
}

const LoadedKernel& Compiled::kernel(const std::string& function,
                                     const std::function<LoadedKernel()>& load) const {
  const auto known = kernels_.find(function);
  return known != kernels_.end() ? known->second : kernels_.emplace(function, load()).first->second;
}

std::optional<worker::Job> ConfiguredKernel::second_job(const worker::Answer& /*first*/) const {
  return std::nullopt;
}

std::string ConfiguredKernel::binary_key(const Arguments& arguments) const {
  return to_text(messages::encode(compile_job(arguments).request));
}

void ConfiguredKernel::limit_hints(Arguments& arguments) const {
  for (CallArgument& argument : arguments) {
    argument.hint = Hint::none;
    ConfiguredKernel::limit_hints(argument.items);
  }
}

std::optional<worker::Job> ConfiguredKernel::useful_hints_job(
    const Arguments& /*arguments*/, const std::vector<ArgumentPath>& /*hints*/) const {
  return std::nullopt;
}

messages::Problem ConfiguredKernel::explain(messages::Problem problem) const { return problem; }

FailureContext DeclaredKernel::failure_context() const {
  return {entry->kernel->name.value, &spec->source, target, project};
}

void Language::check_target(const Target& /*target*/, const Location& /*location*/) const {}

worker::Job Language::signature_job(const DeclaredKernel& /*kernel*/) const {
  throw std::logic_error(title + " cannot infer a signature");
}

std::vector<InferredParameter> Language::signature(const worker::Answer& /*answer*/) const {
  throw std::logic_error(title + " cannot infer a signature");
}

std::optional<worker::Job> Language::describe_job(const DeclaredKernel& /*kernel*/) const {
  return std::nullopt;
}

void Language::check(std::span<const DeclaredKernel* const> /*kernels*/,
                     Diagnostics& /*warnings*/) const {}

std::optional<worker::Job> Language::configs_job(const DeclaredKernel& /*kernel*/) const {
  return std::nullopt;
}

std::shared_ptr<const ConfiguredKernel> Language::traced_kernel(const TracedCall& /*call*/) const {
  throw std::logic_error("a function cannot call kernels of " + title);
}

Json Language::details_of(const GeneratedKernel& /*kernel*/) const {
  throw std::logic_error("no kernels are generated in " + title);
}

std::vector<Configurations> single_configuration(const DeclaredKernel& kernel, size_t case_index,
                                                 KernelCall call) {
  const GuardedCall guarded{declared_conditions(*kernel.entry->kernel, *kernel.spec,
                                                kernel.calls[case_index].scope, true),
                            std::move(call)};
  if (!expr::can_hold(guarded.conditions)) return {};
  return {{[guarded](Diagnostics& /*warnings*/) { return std::vector{guarded}; }}};
}

}  // namespace precast::languages
