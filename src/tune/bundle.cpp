#include "tune/bundle.hpp"

#include <fmt/format.h>

#include <deque>

#include "base/installation.hpp"
#include "check/devices.hpp"
#include "check/requests.hpp"
#include "export/kernel/kernels.hpp"
#include "expr/reasoning.hpp"
#include "tune/steps.hpp"
#include "tune/tuning_cases.hpp"

namespace precast::tune {
namespace {

bool is_built_for(const manifest::EntryPoint& entry, const Target* target) {
  if (entry.function != nullptr)
    return !entry.function->targets || contains(*entry.function->targets, target);
  return std::any_of(
      entry.kernel->variants.begin(), entry.kernel->variants.end(),
      [&](const manifest::VariantSpec& recipe) { return exporter::is_built_for(recipe, target); });
}

worker::Job inputs_job(const Contest& contest, const build::Project& project,
                       const fs::path& folder) {
  const manifest::EntryPoint& entry = *contest.entry;
  if (entry.kernel != nullptr && !entry.test().inputs) {
    throw wrong_input(entry.table_name().location,
                      "tuning a kernel needs `inputs`, since its pointers have no sizes",
                      R"(add inputs = "cases.py:make")");
  }
  Json request{{"job", "tune.inputs"},
               {"needs", Json::array({"torch"})},
               {"target", languages::encode_target(*contest.target)},
               {"entry", check::entry_json({&entry, &entry.program, nullptr, {}}, *contest.target,
                                           project.folder)},
               {"case", check::case_json(entry.program, contest.values)},
               {"folder", fs::absolute(folder) / "inputs"}};
  const manifest::Reference& source =
      entry.kernel != nullptr ? entry.kernel->variants.front().source : entry.function->source;
  languages::check_source_exists(source, project.folder);
  request["source"] =
      source.is_python ? languages::encode_reference(source) : request["entry"]["inputs"];
  return {.request = {"tune.inputs", {}, request},
          .activity = "making inputs for " + entry.program.name,
          .is_cached = false};
}

void make_inputs(std::deque<Contest>& contests, const build::Project& project,
                 const fs::path& folder, worker::JobRunner& runner) {
  std::vector<worker::Job> jobs;
  for (const Contest& contest : contests) jobs.push_back(inputs_job(contest, project, folder));
  // The workers that have none import meanwhile, and not when they are first needed.
  constexpr size_t most_started_early = 16;
  while (!jobs.empty() && jobs.size() < std::min(runner.most_workers(), most_started_early)) {
    jobs.push_back(jobs.front());
    jobs.back().request.job = "import";  // TEMPORARY: each needs a key of its own
  }
  const std::vector<worker::Answer> answers = runner.run(jobs);
  for (size_t i = 0; i < contests.size(); ++i) contests[i].inputs = *answers[i];
  for (Contest& contest : contests) {
    if (contest.inputs.contains("error")) {
      const Json& error = contest.inputs["error"];
      throw Error(ExitStatus::wrong_input,
                  {{fmt::format("the inputs of `{}`: {}", contest.entry->program.name,
                                error.value("message", "")),
                    languages::location_in_python(error, project.folder, contest.example->location),
                    error.value("hint", ""), error.value("details", "")}});
    }
    contest.values = check::values_as_run(contest.values, contest.inputs);
    for (const Parameter& parameter : contest.entry->program.parameters) {
      if (parameter.type.is_pointer && !contest.inputs.at("buffers").contains(parameter.name))
        contest.values[parameter.name] = int64_t{0};
    }
  }
}

std::string blocks_of(const Variant& variant) {
  Expr blocks;
  for (const Launch* launch : launches_of(variant)) {
    Expr product = Expr::integer(launch->kernel->cluster[0]);
    for (Expr size : launch->grid) {
      // A persistent kernel's grid hides its tiles behind the count of multiprocessors.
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

Json entrant_json(const Entrant& entrant, const expr::Values& values) {
  if (!entrant.dropped.empty()) return {{"setting", entrant.setting}, {"dropped", entrant.dropped}};
  const Variant& variant = entrant.variant;
  return {{"setting", entrant.setting},
          {"blocks", blocks_of(variant)},
          {"guard", number_json(expr::all_of(variant.guard), values)},
          {"scratch", temporaries_json(variant.temporaries, values)},
          {"steps", steps_json(variant, values)}};
}

Json contest_json(const Contest& contest, Json& kernels,
                  std::map<std::string, std::string>& files) {
  Json json{
      {"entry", contest.entry->program.name},        {"target", contest.target->name},
      {"sizes", contest.example->integers()},        {"buffers", contest.inputs.at("buffers")},
      {"tolerance", contest.inputs.at("tolerance")}, {"stages", Json::array()}};
  expr::Values values = contest.values;
  for (const Expr& fact : device_facts()) values.erase(fact.text());
  json["buffers"].update(temporaries_json(contest.temporaries, values));
  for (const Stage& stage : contest.stages) {
    Json& made =
        json["stages"].emplace_back(Json{{"launch", stage.launch ? Json(*stage.launch) : Json()}});
    for (const Entrant& entrant : stage.entrants) {
      made["entrants"].push_back(entrant_json(entrant, values));
      for (const Launch* launch :
           entrant.dropped.empty() ? launches_of(entrant.variant) : std::vector<const Launch*>{}) {
        const Kernel& kernel = *launch->kernel;
        kernels[kernel.digest] = kernel_json(kernel);
        files["images/" + kernel.digest] = kernel.image;
        constexpr double with_tf32 = 4e-3;
        if (kernel.recipe.find(R"("uses_tf32":true)") != std::string::npos &&
            !contest.entry->test().tolerance)
          json["tolerance"] = std::max(json["tolerance"].get<double>(), with_tf32);
      }
    }
  }
  return json;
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
  std::erase_if(manifest.kernels, has_none);
  std::erase_if(manifest.functions, has_none);
  if (!manifest.has_library()) {
    throw wrong_input({}, "no kernel or function has `examples`",
                      "list the sizes that matter, as in examples = [{ n = 4096 }]");
  }
  const Library declared = session.declare_library();
  std::vector<manifest::EntryPoint> entries = manifest::list_entry_points(manifest);
  std::erase_if(entries, [&](const manifest::EntryPoint& entry) {
    return !names.empty() && !contains(names, entry.program.name) &&
           !contains(names, declared.symbol(entry.program));
  });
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
  std::deque<Contest> contests;
  std::vector<std::vector<Contest*>> groups;
  for (const Target* target : project.manifest.targets) {
    if (target->vendor != Target::Vendor::nvidia)
      throw wrong_input({}, "only NVIDIA's GPUs can be tuned for");
    for (const manifest::EntryPoint& entry : entries) {
      if (!is_built_for(entry, target)) continue;
      groups.emplace_back();
      for (const manifest::Example& example : entry.examples())
        groups.back().push_back(&contests.emplace_back(
            Contest{&entry, target, &example, values_of(example, entry.program, *target)}));
    }
  }
  make_inputs(contests, project, folder, session.runner());
  for (std::vector<Contest*>& group : groups)
    (group.front()->entry->kernel != nullptr ? enter_kernel : enter_function)(group, project,
                                                                              session.runner());
  console.clear_progress();

  Json plan{{"precast", tool_version()}, {"contests", Json::array()}, {"kernels", Json::object()}};
  std::map<std::string, std::string> files;
  for (const Contest& contest : contests)
    plan["contests"].push_back(contest_json(contest, plan["kernels"], files));
  write_files(folder, files);
  write_file(folder / plan_name, to_text(plan));
  return files.size();
}

}  // namespace precast::tune
