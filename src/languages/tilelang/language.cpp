// TileLang. A worker lowers a program to CUDA C++ and launches, and nvcc then compiles that.

#include <fmt/format.h>

#include "languages/defined_names.hpp"
#include "languages/nvcc_jobs.hpp"
#include "languages/tilelang/launches.hpp"
#include "languages/typed_parameters.hpp"
#include "manifest/signature.hpp"

namespace precast::languages::tilelang {
namespace {

template <typename Request>
worker::Job job_for(const DeclaredKernel& kernel, const Call& call) {
  Request request{encode_reference(kernel.spec->source), encode_target(*kernel.target),
                  constants_of(call), kernel.spec->config};
  for (const manifest::ParameterSpec& parameter : kernel.entry->kernel->signature) {
    const ValueType& type = kernel.entry->program.find_parameter(parameter.name.value)->type;
    if (type.expression_type() == expr::Type::integer)
      request.sizes.push_back(parameter.name.value);
  }
  request.target.sm_count = kernel.spec->sm_count.value_or(request.target.sm_count);
  return {worker::make_request(request, {"tilelang"})};
}

TypedParameter parameter_of(const messages::tilelang::Parameter& described) {
  return {described.name,
          {data_type(described.type), described.is_pointer,
           described.is_pointer && !described.is_written},
          described.is_loosely_typed};
}

class TileLangProgram : public ConfiguredKernel {
 public:
  explicit TileLangProgram(const Target& its_target) : target(its_target) {}

  [[nodiscard]] std::optional<worker::Job> second_job(const worker::Answer& first) const override {
    return nvcc_job(first.result<messages::tilelang::LoweredProgram>().code, target);
  }

  const Target& target;
};

// Its parameters get their values from the manifest, by name.
class DeclaredProgram : public TileLangProgram {
 public:
  DeclaredProgram(const DeclaredKernel& declared, const Call& call)
      : TileLangProgram(*declared.target), declared_(declared), call_(call) {}

  [[nodiscard]] worker::Job compile_job(const Arguments& /*arguments*/) const override {
    return job_for<messages::tilelang::Lower>(declared_, call_);
  }

  [[nodiscard]] Lowered lower(const Compiled& compiled, const Arguments& /*arguments*/,
                              Variant& variant) const override {
    const auto [parameters, constants] =
        compiled.answer.result<messages::tilelang::LoweredProgram>().interface.value_or(
            messages::tilelang::Interface{});
    const Strings passed = map_to_strings(parameters, [](const auto& p) { return p.name; });
    check_defined_names(*declared_.entry->kernel, *declared_.spec,
                        concatenate({constants, passed}));
    for (const auto& [name, constant] : call_.factory_constants) {
      if (contains(passed, name)) continue;
      throw wrong_input(call_.arguments.at(name).location,
                        fmt::format("`{}` is both a C parameter and a constant", name),
                        "the program has no dynamic size of that name, so remove one of the two");
    }
    Exprs values;
    for (const messages::tilelang::Parameter& parameter : parameters)
      values.push_back(value_for(parameter_of(parameter), declared_, call_));

    Lowered lowered = read_launches(compiled, values, target, variant);
    lowered.parts.front().launch.settings = settings_of(constants_of(call_), constants);
    for (auto& [launch, assumptions] : lowered.parts) {
      for (Expr& assumption : assumptions) assumption = unless_empty(assumption, launch);
    }
    return lowered;
  }

 private:
  const DeclaredKernel& declared_;
  const Call& call_;
};

// Its arguments are those of the traced call, in order.
class TracedProgram : public TileLangProgram {
 public:
  explicit TracedProgram(const TracedCall& call)
      : TileLangProgram(*call.target),
        trace_(call.request),
        index_(messages::decode<messages::tilelang::CallDetails>(call.step->details).program) {}

  [[nodiscard]] worker::Job compile_job(const Arguments& /*arguments*/) const override {
    const messages::tilelang::LowerTraced request{trace_->source, trace_->target, *trace_, index_};
    return {worker::make_request(request, {"tilelang"})};
  }

  [[nodiscard]] Lowered lower(const Compiled& compiled, const Arguments& arguments,
                              Variant& variant) const override {
    Exprs values;
    for (const CallArgument& argument : arguments) values.push_back(argument.value);
    return read_launches(compiled, values, target, variant);
  }

 private:
  std::shared_ptr<const messages::trace::Request> trace_;
  size_t index_;
};

class TileLang : public Language {
 public:
  TileLang()
      : Language("TileLang", {.name = "tilelang",
                              .keys = {"sm_count"},
                              .infers_signature = true,
                              .has_factory = true}) {}

  void check_target(const Target& target, const Location& location) const override {
    check_nvidia_target(target, location);
  }

  [[nodiscard]] worker::Job signature_job(const DeclaredKernel& kernel) const override {
    return job_for<messages::tilelang::Describe>(kernel, kernel.calls.front());
  }

  [[nodiscard]] std::vector<InferredParameter> signature(
      const worker::Answer& answer) const override {
    std::vector<InferredParameter> parameters;
    for (const auto& described : answer.result<messages::tilelang::Interface>().parameters)
      parameters.push_back({described.name, parameter_of(described).type, described.note});
    return parameters;
  }

  [[nodiscard]] std::vector<Configurations> configurations(const DeclaredKernel& kernel,
                                                           size_t case_index) const override {
    return single_configuration(
        kernel, case_index, {std::make_shared<DeclaredProgram>(kernel, kernel.calls[case_index])});
  }

  [[nodiscard]] std::optional<worker::Job> configs_job(
      const DeclaredKernel& kernel) const override {
    return job_for<messages::tilelang::ListConfigs>(kernel, kernel.calls.front());
  }

  [[nodiscard]] std::shared_ptr<const ConfiguredKernel> traced_kernel(
      const TracedCall& call) const override {
    return std::make_shared<TracedProgram>(call);
  }
};

}  // namespace

}  // namespace precast::languages::tilelang

namespace precast::languages {

const Language& tilelang_language() {
  static const tilelang::TileLang language;
  return language;
}

}  // namespace precast::languages
