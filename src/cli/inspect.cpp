#include <fmt/format.h>

#include "base/match.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "expr/print.hpp"

namespace precast::cli {
namespace {

Json argument_json(const Argument& argument) {
  return match(
      argument,
      [](const ValueArgument& value) {
        return Json{
            {"name", value.name}, {"type", value.type.name()}, {"value", value.value.text()}};
      },
      [](const TensorMapArgument& map) {
        return Json{{"name", map.name}, {"type", "tensor map"}, {"value", map.base.text()}};
      },
      [](const StructArgument& whole) {
        const Strings fields = map_to_strings(whole.fields, [](const StructArgument::Field& field) {
          return field.value.name + "=" + field.value.value.text();
        });
        return Json{{"name", whole.name}, {"type", "struct"}, {"value", join(fields, ", ")}};
      });
}

Json launch_json(const Launch& launch) {
  const Kernel& kernel = *launch.kernel;
  Json arguments = Json::array();
  for (const Argument& argument : launch.arguments) arguments.push_back(argument_json(argument));
  return {{"kind", "launch"},
          {"arguments", arguments},
          {"function", kernel.function},
          {"grid", map_to_strings(launch.grid, [](const Expr& size) { return size.text(); })},
          {"settings", launch.settings},
          {"block", kernel.block},
          {"cluster", kernel.cluster},
          {"shared_bytes", kernel.shared_bytes},
          {"registers", kernel.registers},
          {"image_bytes", kernel.image.size()},
          {"sha256", kernel.digest}};
}

Json step_json(const Step& step) {
  return match(
      step, [](const Launch& launch) { return launch_json(launch); },
      [](const Fill& fill) {
        return Json{
            {"kind", "fill"}, {"address", fill.address.text()}, {"count", fill.count.text()}};
      },
      [](const Copy& copy) {
        return Json{{"kind", "copy"},
                    {"to", copy.to.text()},
                    {"from", copy.from.text()},
                    {"bytes", copy.bytes.text()}};
      },
      [](const Call& call) {
        Json arguments = Json::object();
        for (const ValueArgument& each : call.arguments) arguments[each.name] = each.value.text();
        return Json{{"kind", call.is_callback ? "callback" : "call"},
                    {"callee", call.callee},
                    {"arguments", arguments}};
      });
}

Json program_json(const Library& library, const Program& program) {
  Json json{{"symbol", library.symbol(program)},
            {"domain", expr::text_of_all(program.domain)},
            {"parameters", Json::array()},
            {"variants", Json::array()},
            {"dropped", Json::array()}};
  for (const Parameter& parameter : program.c_parameters()) {
    json["parameters"].push_back({{"name", parameter.name},
                                  {"type", parameter.type.name()},
                                  {"c_type", parameter.type.c_name()},
                                  {"is_optional", parameter.is_optional}});
  }
  for (const auto& [target, variants] : program.variants) {
    for (const Variant& variant : variants) {
      Json steps = Json::array();
      for (const Step& step : variant.steps) steps.push_back(step_json(step));
      Json temporaries = Json::array();
      for (const Temporary& temporary : variant.temporaries) {
        temporaries.push_back({{"name", temporary.name}, {"bytes", temporary.bytes.text()}});
      }
      json["variants"].push_back({{"temporaries", temporaries},
                                  {"refusal", variant.refusal},
                                  {"target", target->name},
                                  {"name", variant.name},
                                  {"guard", expr::text_of_all(variant.guard)},
                                  {"settings", variant.settings()},
                                  {"steps", steps}});
    }
  }
  for (const DroppedVariant& dropped : program.dropped) {
    json["dropped"].push_back(
        {{"target", dropped.target->name}, {"name", dropped.name}, {"reason", dropped.reason}});
  }
  return json;
}

// A function's variant has a row of its own, with one below it for each launch.
void add_variant_rows(const Program& program, const Target& target, const Variant& variant,
                      std::vector<Strings>& rows) {
  const std::string when = variant.guard.empty() ? "always" : expr::text_of_all(variant.guard);
  const std::string note = variant.refusal.empty() ? when : "returns 1002: " + variant.refusal;
  if (program.is_function)
    rows.push_back({std::string(target.name), variant.name, "", "", "", "", note});
  for (const Launch* launch : launches_of(variant)) {
    const Kernel& kernel = *launch->kernel;
    rows.push_back({program.is_function ? "" : std::string(target.name),
                    program.is_function ? "  " + kernel.function : variant.name,
                    std::to_string(kernel.block[0] * kernel.block[1] * kernel.block[2]),
                    std::to_string(kernel.shared_bytes), std::to_string(kernel.registers),
                    std::to_string(kernel.image.size()), program.is_function ? "" : when});
  }
  for (const Call* call : calls_of(variant))
    rows.push_back({"", "  " + call->callee, "", "", "", "", call->is_callback ? "callback" : ""});
}

void print_program(const Library& library, const Program& program) {
  const Strings parameters = map_to_strings(program.c_parameters(), [](const Parameter& parameter) {
    return fmt::format("{}: {}{}", parameter.name, parameter.type.name(),
                       parameter.is_optional ? "?" : "");
  });
  print_line(fmt::format("\n{}({})", library.symbol(program), join(parameters, ", ")));
  if (!program.domain.empty()) print_line("  for " + expr::text_of_all(program.domain));
  std::vector<Strings> rows{
      {"target", "variant", "threads", "shared", "registers", "bytes", "when"}};
  for (const auto& [target, variants] : program.variants) {
    for (const Variant& variant : variants) add_variant_rows(program, *target, variant, rows);
  }
  for (const DroppedVariant& dropped : program.dropped) {
    rows.push_back({std::string(dropped.target->name), dropped.name, "dropped: " + dropped.reason});
  }
  print_table(rows, 2);
}

}  // namespace

void run_inspect(const Context& context, bool wants_name_only) {
  const build::Project project = build::open_project(context.directory, context.targets);
  if (wants_name_only) {
    print_line(context.wants_json ? to_text({{"ok", true}, {"library", project.manifest.name}})
                                  : project.manifest.name);
    return;
  }
  const Library library =
      build::Session(project, context.session, *context.console).compile_library();
  const Strings targets =
      map_to_strings(library.targets, [](const Target* target) { return target->name; });
  if (context.wants_json) {
    Json entries = Json::array();
    for (const Program& program : library.programs) {
      if (!program.is_internal()) entries.push_back(program_json(library, program));
    }
    print_json({{"ok", true},
                {"library", library.name},
                {"abi_version", library.abi_version},
                {"targets", targets},
                {"entry_points", entries}});
    return;
  }
  print_line(fmt::format("{}: {} for {}", library.name,
                         count_of(static_cast<size_t>(std::ranges::count(library.programs, false,
                                                                         &Program::is_internal)),
                                  "entry point"),
                         join(targets, ", ")));
  for (const Program& program : library.programs) print_program(library, program);
}

}  // namespace precast::cli
