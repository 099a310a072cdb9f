#include "tune/benchmark.hpp"

#include <fmt/format.h>

#include "build/build.hpp"
#include "build/models.hpp"
#include "check/devices.hpp"
#include "check/requests.hpp"
#include "languages/python_source.hpp"
#include "program/prediction.hpp"
#include "tune/bundle.hpp"
#include "tune/kernel_shares.hpp"
#include "tune/plan.hpp"
#include "tune/tuning_cases.hpp"

namespace precast::tune {
namespace {

// Null if the call is refused, or the library is vendored, so that its steps are not known.
const Variant* variant_taken(const Program& program, const Target& target,
                             const expr::Values& values) {
  if (!program.variants.contains(&target)) return nullptr;
  for (const VariantDecision& each : predict_call(program, target, values).decisions) {
    if (each.kind == VariantDecision::Kind::taken) return each.variant;
  }
  return nullptr;
}

// Nothing if Triton's JIT cannot do what the variant does with a single launch.
std::optional<messages::check::JitLaunch> jit_launch_of(const Variant* variant,
                                                        const expr::Values& values) {
  const std::vector<const Launch*> launches =
      variant != nullptr ? launches_of(*variant) : std::vector<const Launch*>{};
  if (launches.size() != 1 || variant->steps.size() != 1 || launches[0]->kernel->recipe.empty())
    return std::nullopt;
  return messages::check::JitLaunch{
      Json::parse(launches[0]->kernel->recipe),
      std::get<planned::Launch>(plan_steps(*variant, values).front())};
}

std::optional<Rate> rate_of(const BenchRow& row, const std::optional<expr::Syntax>& amount,
                            const expr::Values& values, double ceiling) {
  if (!amount) return std::nullopt;
  expr::Scope scope;
  for (const auto& [name, value] : values) scope[name] = Expr::literal(value);
  const expr::Syntax real{
      .op = expr::Op::to_float, .operands = {*amount}, .location = amount->location};
  const double count = std::get<double>(expr::resolve_constant(real, scope));
  const double rate = count / row.precast.device_us * 1e6;
  return Rate{count, rate, rate / ceiling};
}

// The type whose ceiling applies. This assumes that it multiplies in its narrowest float type.
std::string arithmetic_of(const Program& program) {
  const DataType* narrowest = data_type("fp64");
  for (const Parameter& parameter : program.parameters) {
    const DataType* type = parameter.type.element;
    if (parameter.type.is_pointer && type->kind == DataType::Kind::floating &&
        type->bytes < narrowest->bytes)
      narrowest = type;
  }
  return narrowest->bytes <= 2 ? "bf16" : narrowest->bytes == 4 ? "tf32" : "fp64";
}

class Benchmark {
 public:
  Benchmark(const build::Project& project, const BenchOptions& options,
            const build::SessionOptions& session)
      : project_(project),
        options_(options),
        pool_(check::running_settings(build::worker_settings(project, session),
                                      check::DeviceKind::gpu)),
        gpu_(check::find_gpu(pool_)) {}

  [[nodiscard]] const check::Gpu& gpu() const { return gpu_; }
  const messages::tune::Ceilings& measure_ceilings() {
    return ceilings_ = ask<messages::tune::Ceilings>(messages::check::MeasureCeilings{}, {});
  }

  BenchRow time(const manifest::EntryPoint& entry, const Program& built, const Targets& targets,
                const manifest::Example& example, const fs::path& out) {
    const auto served =
        std::ranges::find_if(targets, [&](const Target* each) { return each->runs_on(gpu_.chip); });
    if (served == targets.end())
      throw machine_lacks(fmt::format("`{}` has no code for this {}", built.name, gpu_.name));
    const Target& target = **served;
    const std::string& prefix = project_.manifest.name;
    expr::Values values = values_of(example, built, gpu_.chip);
    messages::check::TimeCase request{
        .library = check::library_in(out, prefix),
        .entry = check::encode_entry(entry, built, target, project_.folder),
        .call = check::encode_case(built, values),
        .is_cold = options_.is_cold};
    if (entry.kernel != nullptr)
      request.jit_launch = jit_launch_of(variant_taken(built, target, values), values);
    if (entry.kernel != nullptr && !entry.test().inputs)
      throw wrong_input(entry.table_name().location,
                        "timing a kernel needs `inputs`, since its pointers have no sizes",
                        R"(add inputs = "cases.py:make")");
    auto times = ask<messages::check::CaseTimes>(request, example.location);
    // If `inputs` has changed a scalar, the JIT's launch was planned for the wrong values.
    if (const expr::Values as_run = check::values_as_run(values, times.scalars); as_run != values) {
      values = as_run;
      if (entry.kernel != nullptr)
        request.jit_launch = jit_launch_of(variant_taken(built, target, values), values);
      if (request.jit_launch) times = ask<messages::check::CaseTimes>(request, example.location);
    }
    BenchRow result{.symbol = prefix + "_" + built.name,
                    .sizes = example.integers(),
                    .precast = times.precast,
                    .original = times.original,
                    .reference = times.reference};
    const Roofline roofline{ceilings_.bytes_per_second,
                            ceilings_.flops_per_second.at(arithmetic_of(built))};
    result.bytes = rate_of(result, entry.test().bytes, values, roofline.bytes_per_second);
    result.flops = rate_of(result, entry.test().flops, values, roofline.flops_per_second);
    if (const Variant* variant = variant_taken(built, target, values))
      result.kernels = kernel_shares(*variant, values, times.kernel_us, roofline);
    return result;
  }

 private:
  template <typename Result, typename Message>
  Result ask(const Message& message, const Location& fallback) {
    const worker::Answer answer = pool_.ask(worker::make_request(message));
    const messages::Problem* problem = answer.problem();
    if (problem == nullptr) return answer.result<Result>();
    throw Error(ExitStatus::failed,
                {{problem->message,
                  languages::location_in_python(problem->place, project_.folder, fallback),
                  problem->hint, problem->details}});
  }

  const build::Project& project_;
  const BenchOptions& options_;
  worker::Pool pool_;
  check::Gpu gpu_;
  messages::tune::Ceilings ceilings_{};
};

}  // namespace

BenchReport run_benchmark(build::Project project, const BenchOptions& options,
                          const build::SessionOptions& session, Console& console,
                          Diagnostics& problems) {
  build::Session declaring(project, session, console);
  const std::vector<manifest::EntryPoint> entries =
      entries_with_examples(project, options.entry_points, declaring);
  Benchmark benchmark(project, options, session);
  Targets& targets = project.manifest.targets;
  std::erase_if(targets,
                [&](const Target* target) { return !target->runs_on(benchmark.gpu().chip); });
  if (targets.empty())
    throw machine_lacks("there is no code for this " + benchmark.gpu().name,
                        "add its target to `targets`");
  project.has_all_targets = false;
  const TemporaryFolder out;
  build::find_checkpoints(project, session, console);
  const std::optional<Library> library =
      build::build_library(project, {.out = out.path(), .is_locked = options.is_locked}, session,
                           console)
          .library;

  BenchReport report{.library = project.manifest.name,
                     .gpu = benchmark.gpu().name,
                     .cache = options.is_cold ? "cold" : "warm",
                     .ceilings = benchmark.measure_ceilings(),
                     .results = {}};
  for (const manifest::EntryPoint& entry : entries) {
    const Program& built =
        library ? *std::ranges::find(library->programs, entry.program.name, &Program::name)
                : entry.program;
    for (size_t i = 0; i < entry.examples().size(); ++i) {
      console.show_progress(i, entry.examples().size(), "timing " + entry.program.name);
      problems.attempt([&] {
        report.results.push_back(
            benchmark.time(entry, built, targets, entry.examples()[i], out.path()));
      });
    }
  }
  console.clear_progress();
  return report;
}

}  // namespace precast::tune
