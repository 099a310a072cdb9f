// cuTile. A worker compiles a kernel to a cubin with NVIDIA's tileiras.

#include <fmt/format.h>

#include "languages/cutile/compilation.hpp"
#include "languages/cutile/declared_calls.hpp"
#include "languages/nvcc_jobs.hpp"

namespace precast::languages::cutile {
namespace {

using messages::cutile::LaunchDetails;

// Its job runs the function again, up to the launch, because only that finds every kernel object.
class TracedTileKernel : public TileKernel {
 public:
  TracedTileKernel(const TracedCall& call, const LaunchDetails& details)
      : TileKernel({.source = call.request->source,
                    .target = call.request->target,
                    .arguments = {},
                    .options = details.options},
                   details.parameters,
                   {call.read(details.grid.at(0)), call.read(details.grid.at(1)),
                    call.read(details.grid.at(2))},
                   *call.target),
        trace_(call.request),
        launch_(details.launch),
        identity_(details.identity) {}

  [[nodiscard]] worker::Job compile_job(const Arguments& arguments) const override {
    messages::cutile::Compile request = request_for(arguments);
    request.retrace = {*trace_, launch_};
    return {worker::make_request(request, {"torch", "cuda.tile"})};
  }

  [[nodiscard]] std::string binary_key(const Arguments& arguments) const override {
    return to_text(messages::encode(request_for(arguments))) + identity_;
  }

 private:
  std::shared_ptr<const messages::trace::Request> trace_;
  size_t launch_;
  std::string identity_;
};

class CuTile : public Language {
 public:
  CuTile()
      : Language("cuTile", {.name = "cutile",
                            .keys = {"grid", "options", "num_ctas", "launch_pdl"},
                            .required_keys = {"grid"},
                            .takes_hints = true}) {}

  void check_target(const Target& target, const Location& location) const override {
    check_nvidia_target(target, location);
    if (!target.is_ptx()) return;
    throw wrong_input(location, fmt::format("cuTile cannot make the PTX of {}", target.name),
                      "give this table `targets` that name chips, such as sm_80");
  }

  [[nodiscard]] std::optional<worker::Job> describe_job(
      const DeclaredKernel& kernel) const override {
    const messages::cutile::Describe request{encode_reference(kernel.spec->source),
                                             encode_target(*kernel.target)};
    return worker::Job{worker::make_request(request, {"cuda.tile"})};
  }

  [[nodiscard]] std::vector<Configurations> configurations(const DeclaredKernel& kernel,
                                                           size_t case_index) const override {
    return single_configuration(kernel, case_index,
                                declared_call(kernel, kernel.calls[case_index]));
  }

  [[nodiscard]] std::shared_ptr<const ConfiguredKernel> traced_kernel(
      const TracedCall& call) const override {
    return std::make_shared<TracedTileKernel>(call,
                                              messages::decode<LaunchDetails>(call.step->details));
  }
};

}  // namespace
}  // namespace precast::languages::cutile

namespace precast::languages {

const Language& cutile_language() {
  static const cutile::CuTile language;
  return language;
}

}  // namespace precast::languages
