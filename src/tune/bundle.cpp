#include "tune/bundle.hpp"

#include <fmt/format.h>

#include <deque>

#include "check/devices.hpp"
#include "check/requests.hpp"
#include "export/kernel/kernels.hpp"
#include "expr/reasoning.hpp"
#include "languages/python_source.hpp"
#include "program/dependencies.hpp"
#include "tune/plan.hpp"
#include "tune/tuning_cases.hpp"

namespace precast::tune {
namespace {

bool is_built_for(const manifest::EntryPoint& entry, const Target* target) {
  if (entry.function != nullptr)
    return !entry.function->targets || contains(*entry.function->targets, target);
  return std::any_of(
      entry.kernel->variants.begin(), entry.kernel->variants.end(),
      [&](const manifest::VariantSpec& spec) { return exporter::is_built_for(spec, target); });
}

// What the worker imports before it makes the inputs.
messages::Reference source_for_inputs(const manifest::EntryPoint& entry,
                                      const messages::check::EntryPoint& encoded,
                                      const fs::path& project) {
  if (encoded.function && encoded.function->model) return encoded.function->source;
  const manifest::Reference& source =
      entry.kernel != nullptr ? entry.kernel->variants.front().source : entry.function->source;
  languages::check_source_exists(source, project);
  return source.is_python || !encoded.inputs ? languages::encode_reference(source)
                                             : *encoded.inputs;
}

worker::Job inputs_job(const TuningCase& tuning_case, const build::Project& project,
                       const fs::path& folder) {
  const manifest::EntryPoint& entry = *tuning_case.entry;
  if (entry.kernel != nullptr && !entry.test().inputs) {
    throw wrong_input(entry.table_name().location,
                      "tuning a kernel needs `inputs`, since its pointers have no sizes",
                      R"(add inputs = "cases.py:make")");
  }
  const messages::check::EntryPoint encoded =
      check::encode_entry(entry, entry.program, *tuning_case.target, project.folder);
  const messages::check::WriteSamples request{
      .source = source_for_inputs(entry, encoded, project.folder),
      .target = languages::encode_target(*tuning_case.target),
      .entry = encoded,
      .call = check::encode_case(entry.program, tuning_case.values),
      .folder = fs::absolute(folder) / "inputs"};
  return {.request = worker::make_request(request, {"torch"}),
          .activity = "making inputs for " + entry.program.name,
          .is_cached = false};
}

void make_inputs(std::deque<TuningCase>& cases, const build::Project& project,
                 const fs::path& folder, worker::JobRunner& runner) {
  std::vector<worker::Job> jobs;
  for (const TuningCase& tuning_case : cases)
    jobs.push_back(inputs_job(tuning_case, project, folder));
  // Workers that get no job do their imports now, so they are ready when compiling starts.
  constexpr size_t most_started_early = 16;
  while (!jobs.empty() && jobs.size() < std::min(runner.most_workers(), most_started_early)) {
    worker::Job job = jobs.front();
    job.request = worker::make_request(messages::worker::Import{std::ssize(jobs)});
    job.request.setup = jobs.front().request.setup;
    jobs.push_back(std::move(job));
  }
  const std::vector<worker::Answer> answers = runner.run(jobs);
  for (size_t i = 0; i < cases.size(); ++i) {
    TuningCase& tuning_case = cases[i];
    if (const messages::Problem* problem = answers[i].problem()) {
      throw Error(ExitStatus::wrong_input,
                  {{fmt::format("the inputs of `{}`: {}", tuning_case.entry->program.name,
                                problem->message),
                    languages::location_in_python(problem->place, project.folder,
                                                  tuning_case.example->location),
                    problem->hint, problem->details}});
    }
    tuning_case.inputs = answers[i].result<messages::check::Samples>();
    tuning_case.values = check::values_as_run(tuning_case.values, tuning_case.inputs.scalars);
    // The traces will tell how large a model's weights are.
    if (const std::optional<std::string>& sample = tuning_case.inputs.weights)
      tuning_case.inputs.buffers[weights_parameter] = {int64_t{0}, *sample};
    for (const Parameter& parameter : tuning_case.entry->program.parameters) {
      if (parameter.type.is_pointer && parameter.handle_type.empty() &&
          !tuning_case.inputs.buffers.contains(parameter.name))
        tuning_case.values[parameter.name] = int64_t{0};
    }
  }
}

// The number of thread blocks that the variant launches, as an expression.
std::string blocks_of(const Variant& variant) {
  Expr blocks;
  for (const Launch* launch : launches_of(variant)) {
    Expr product = Expr::integer(launch->kernel->cluster[0]);
    for (Expr size : launch->grid) {
      // A persistent kernel's grid is min(tiles, sm_count). Use the number of tiles.
      const auto is_of_device = [](const Expr& e) {
        const std::vector<expr::Variable> variables = expr::variables_in(e);
        return variables.size() == 1 && variables[0].name == device_sm_count().text();
      };
      if (size.op() == expr::Op::min && is_of_device(size[0]) != is_of_device(size[1]))
        size = Expr(size[is_of_device(size[0]) ? 1 : 0]);
      product = Expr::make(expr::Op::multiply, {product, size});
    }
    blocks = blocks == Expr() ? product : Expr::make(expr::Op::add, {blocks, product});
  }
  return blocks.text();
}

planned::Candidate plan_candidate(const CompiledCandidate& candidate, const expr::Values& values) {
  if (!candidate.dropped.empty())
    return {.setting = candidate.setting, .dropped = candidate.dropped};
  const Variant& variant = candidate.variant;
  Strings writes;
  for (const Step& step : variant.steps) {
    for (const Access& access : accesses_of(step)) {
      if (access.is_written) writes.push_back(access.buffer);
    }
  }
  return {.setting = candidate.setting,
          .blocks = blocks_of(variant),
          .guard = plan_number(expr::all_of(variant.guard), values),
          .scratch = plan_temporaries(variant.temporaries, values),
          .steps = plan_steps(variant, values),
          .writes = writes};
}

// The kernels of the candidates that can run.
std::vector<const Kernel*> kernels_of(const TuningCase& tuning_case) {
  std::vector<const Kernel*> kernels;
  for (const LaunchCandidates& launch : tuning_case.launches) {
    for (const CompiledCandidate& candidate : launch.candidates) {
      if (!candidate.dropped.empty()) continue;
      for (const Launch* step : launches_of(candidate.variant))
        kernels.push_back(step->kernel.get());
    }
  }
  return kernels;
}

double tolerance_of(const TuningCase& tuning_case) {
  constexpr double with_tf32 = 4e-3;
  const double tolerance = tuning_case.inputs.tolerance;
  if (tuning_case.entry->test().tolerance) return tolerance;
  for (const Kernel* kernel : kernels_of(tuning_case)) {
    if (kernel->recipe.find(R"("uses_tf32":true)") != std::string::npos)
      return std::max(tolerance, with_tf32);
  }
  return tolerance;
}

planned::Case plan_case(const TuningCase& tuning_case) {
  // The device facts are left open, because the GPU may differ from the target's typical card.
  expr::Values values = tuning_case.values;
  for (const Expr& fact : device_facts()) values.erase(fact.text());
  std::map<std::string, planned::Buffer> buffers =
      plan_temporaries(tuning_case.temporaries, values);
  buffers.insert(tuning_case.inputs.buffers.begin(), tuning_case.inputs.buffers.end());
  std::vector<planned::LaunchCandidates> launches;
  for (const LaunchCandidates& launch : tuning_case.launches) {
    launches.push_back({launch.site, {}});
    for (const CompiledCandidate& candidate : launch.candidates)
      launches.back().candidates.push_back(plan_candidate(candidate, values));
  }
  return {.entry = tuning_case.entry->program.name,
          .target = std::string(tuning_case.target->name),
          .sizes = tuning_case.example->integers(),
          .buffers = std::move(buffers),
          .tolerance = tolerance_of(tuning_case),
          .launches = std::move(launches)};
}

Error none_has_examples() {
  return wrong_input({}, "no kernel or function has `examples`",
                     "list the sizes that matter, as in examples = [{ n = 4096 }]");
}

}  // namespace

expr::Values values_of(const manifest::Example& example, const Program& program,
                       const Target& target) {
  expr::Values values = check::facts_of(target);
  for (const auto& [name, value] : example.values) {
    if (program.find_parameter(name.value) != nullptr) continue;
    throw wrong_input(
        name.location, fmt::format("there is no parameter `{}`", name.value),
        suggest(name.value,
                map_to_strings(program.parameters, [](const Parameter& p) { return p.name; })));
  }
  for (const Parameter& parameter : program.parameters) {
    const auto* given = find_named(example.values, parameter.name);
    const expr::Type type = parameter.type.expression_type();
    if (parameter.reading && type != expr::Type::pointer && given == nullptr) continue;
    expr::Value& value = values[parameter.name];
    if (type == expr::Type::pointer) {
      value = check::aligned_address;
    } else if (type == expr::Type::real) {
      value = given != nullptr
                  ? Expr::make(expr::Op::to_float, {Expr::literal(given->value)}).value()
                  : 0.625;
    } else if (given != nullptr) {
      if (expr::type_of(given->value) != type)
        throw wrong_input(given->name.location,
                          fmt::format("`{}` is {}", parameter.name, expr::describe(type)));
      value = given->value;
    } else if (type == expr::Type::boolean) {
      value = true;
    } else if (const expr::Range range =
                   expr::range_under(Expr::of(parameter.variable()), program.domain);
               range.is_point() || parameter.choices.size() == 1) {
      value = range.is_point() ? range.low : parameter.choices.front();
    } else {
      throw wrong_input(example.location, fmt::format("this example gives no `{}`", parameter.name),
                        "what is timed needs a value for every integer");
    }
  }
  return values;
}

std::vector<manifest::EntryPoint> entries_with_examples(build::Project& project,
                                                        const Strings& names,
                                                        build::Session& session) {
  manifest::Manifest& manifest = project.manifest;
  if (!names.empty()) manifest::keep_entry_points(manifest, names);
  const auto has_none = [&](const auto& table) {
    if (names.empty() || !table.examples.empty()) return table.examples.empty();
    throw wrong_input(table.name.location, fmt::format("`{}` has no `examples`", table.name.value),
                      "list the sizes that matter, as in examples = [{ n = 4096 }]");
  };
  // A function may launch a kernel that an operator is mapped to.
  std::erase_if(manifest.kernels, [&](const manifest::KernelSpec& kernel) {
    const bool is_mapped = std::ranges::any_of(manifest.operators, [&](const auto& each) {
      return each->kernel && each->kernel->value == kernel.name.value;
    });
    return (!is_mapped || contains(names, kernel.name.value)) && has_none(kernel);
  });
  std::erase_if(manifest.functions, has_none);
  if (!manifest.has_library()) throw none_has_examples();
  session.read_models();
  const Library declared = session.declare_library();
  std::vector<manifest::EntryPoint> entries = manifest::list_entry_points(manifest);
  std::erase_if(entries, [&](const manifest::EntryPoint& entry) {
    return entry.examples().empty() || (!names.empty() && !contains(names, entry.program.name) &&
                                        !contains(names, declared.symbol(entry.program)));
  });
  if (entries.empty()) throw none_has_examples();
  for (manifest::EntryPoint& entry : entries) {
    for (const Program& program : declared.programs) {
      if (program.name == entry.program.name) entry.program = program;
    }
  }
  return entries;
}

size_t write_bundle(build::Project project, const Strings& entry_points, const fs::path& folder,
                    const build::SessionOptions& options, Console& console) {
  build::check_python_path(project);
  build::Session session(project, options, console);
  const std::vector<manifest::EntryPoint> entries =
      entries_with_examples(project, entry_points, session);
  std::deque<TuningCase> cases;
  std::vector<std::vector<TuningCase*>> groups;
  for (const Target* target : project.manifest.targets) {
    if (target->vendor != Target::Vendor::nvidia)
      throw wrong_input({}, "only NVIDIA's GPUs can be tuned for");
    for (const manifest::EntryPoint& entry : entries) {
      if (!is_built_for(entry, target)) continue;
      groups.emplace_back();
      for (const manifest::Example& example : entry.examples())
        groups.back().push_back(&cases.emplace_back(
            TuningCase{&entry, target, &example, values_of(example, entry.program, *target)}));
    }
  }
  make_inputs(cases, project, folder, session.runner());
  for (std::vector<TuningCase*>& group : groups)
    (group.front()->entry->kernel != nullptr
         ? compile_kernel_candidates
         : compile_function_candidates)(group, project, session.runner());
  console.clear_progress();

  planned::Plan plan;
  std::map<std::string, std::string> images;
  for (const TuningCase& tuning_case : cases) {
    plan.cases.push_back(plan_case(tuning_case));
    for (const Kernel* kernel : kernels_of(tuning_case)) {
      const planned::Kernel row = plan_kernel(*kernel);
      plan.kernels[key_of(row)] = row;
      images["images/" + kernel->digest] = kernel->image;
    }
  }
  write_files(folder, images);
  write_plan(folder, plan);
  return images.size();
}

}  // namespace precast::tune
