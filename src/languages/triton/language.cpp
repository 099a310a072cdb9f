// Triton, and Gluon, which has the same launch syntax.

#include "languages/triton/compilation.hpp"
#include "languages/triton/compile_error.hpp"
#include "languages/triton/decorated_calls.hpp"
#include "languages/triton/names.hpp"
#include "manifest/search.hpp"

namespace precast::languages::triton {
namespace {

using messages::triton::LaunchDetails;

std::array<Expr, 3> read_grid(const TracedCall& call, const Strings& sizes) {
  return {call.read(sizes.at(0)), call.read(sizes.at(1)), call.read(sizes.at(2))};
}

class TracedTritonKernel : public TritonKernel {
 public:
  TracedTritonKernel(const TracedCall& call, LaunchDetails details)
      : TritonKernel({.source = call.request->source,
                      .target = call.request->target,
                      .arguments = {},
                      .options = std::move(details.options),
                      .captured = std::move(details.captured),
                      .generated = details.generated},
                     std::move(details.parameters), read_grid(call, details.grid), *call.target),
        step_(call.step),
        trace_(call.request),
        identity_(std::move(details.identity)),
        is_generated_(details.generated.has_value()) {}

  [[nodiscard]] worker::Job compile_job(const Arguments& arguments) const override {
    messages::triton::Compile request = request_for(arguments);
    if (!identity_.empty()) request.retrace = {*trace_, step_->position};
    return {worker::make_request(request, {"torch"})};
  }

  // The key leaves out the launch's position, so a kernel that is launched many times is compiled
  // once.
  [[nodiscard]] std::string binary_key(const Arguments& arguments) const override {
    return to_text(messages::encode(request_for(arguments))) + identity_;
  }

  [[nodiscard]] messages::Problem explain(messages::Problem problem) const override {
    return explain_for_launch(std::move(problem), *step_, is_generated_);
  }

 private:
  std::shared_ptr<const messages::trace::KernelCall> step_;
  std::shared_ptr<const messages::trace::Request> trace_;
  std::string identity_;
  bool is_generated_;
};

class Triton : public Language {
 public:
  Triton()
      : Language("Triton",
                 {.name = "triton",
                  .keys = concatenate({{"grid", "sizes", "options", "skip_hooks", "at_run_time"},
                                       manifest::option_keys()}),
                  .required_keys = {"grid"},
                  .takes_hints = true}) {}

  [[nodiscard]] std::optional<worker::Job> describe_job(
      const DeclaredKernel& kernel) const override {
    return description_job(*kernel.spec, *kernel.target, kernel.calls);
  }

  void check(std::span<const DeclaredKernel* const> kernels, Diagnostics& warnings) const override {
    for (const DeclaredKernel* kernel : kernels) {
      for (const auto& [message, hint, place] : kernel->description.result<Description>().warnings)
        warnings.warn({message,
                       location_in_python(place, kernel->project, kernel->spec->name.location),
                       hint});
    }
    check_names(kernels);
  }

  [[nodiscard]] std::vector<Configurations> configurations(const DeclaredKernel& kernel,
                                                           size_t case_index) const override {
    return list_configurations(kernel, case_index);
  }

  [[nodiscard]] std::optional<worker::Job> configs_job(
      const DeclaredKernel& kernel) const override {
    messages::triton::ListConfigs request{encode_reference(kernel.spec->source),
                                          encode_target(*kernel.target),
                                          constants_of(kernel.calls.front())};
    request.constants.insert(kernel.calls.front().options.begin(),
                             kernel.calls.front().options.end());
    return worker::Job{worker::make_request(request)};
  }

  [[nodiscard]] std::shared_ptr<const ConfiguredKernel> traced_kernel(
      const TracedCall& call) const override {
    return std::make_shared<TracedTritonKernel>(
        call, messages::decode<LaunchDetails>(call.step->details));
  }

  [[nodiscard]] Json details_of(const GeneratedKernel& kernel) const override {
    LaunchDetails details{.parameters = {},
                          .options = kernel.options,
                          .grid = kernel.grid,
                          .generated = messages::triton::GeneratedKernel{kernel.name, kernel.text}};
    for (const std::string& name : kernel.parameters) {
      details.parameters.push_back({.name = name,
                                    .is_constexpr = false,
                                    .annotation = "",
                                    .may_specialize = true,
                                    .may_specialize_on_alignment = true});
    }
    return messages::encode(details);
  }
};

}  // namespace

}  // namespace precast::languages::triton

namespace precast::languages {

const Language& triton_language() {
  static const triton::Triton language;
  return language;
}

}  // namespace precast::languages
