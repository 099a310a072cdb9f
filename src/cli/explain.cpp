#include <fmt/format.h>

#include <cmath>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "expr/reasoning.hpp"
#include "manifest/entry_points.hpp"
#include "program/prediction.hpp"

namespace precast::cli {
namespace {

using DecisionKind = VariantDecision::Kind;

// Leaves only that entry point in the project, so that no other is compiled.
void narrow_to(build::Project& project, const std::string& symbol) {
  Strings symbols;
  for (const manifest::EntryPoint& entry : manifest::list_entry_points(project.manifest)) {
    symbols.push_back(project.manifest.name + "_" + entry.program.name);
    if (symbol != symbols.back() && symbol != entry.program.name) continue;
    project.manifest = manifest::narrowed_to(project.manifest, entry);
    return;
  }
  throw wrong_input({}, fmt::format("there is no entry point `{}`", symbol),
                    suggest(symbol, symbols));
}

expr::Value read_value(const Text& text, const expr::Variable& variable) {
  if (variable.type == expr::Type::pointer &&
      contains(Strings{"null", "none", "nullptr"}, to_lower(text.value))) {
    return int64_t{0};
  }
  const expr::Syntax syntax = expr::parse(text);
  if (variable.type == expr::Type::boolean) return expr::resolve_condition(syntax, {}).value();
  if (variable.type == expr::Type::real) {
    return expr::resolve_constant(
        {.op = expr::Op::to_float, .operands = {syntax}, .location = text.location}, {});
  }
  const int64_t value = expr::resolve_integer(syntax, {}).as_integer();
  if (value < variable.lowest || value > variable.highest) {
    throw wrong_input(text.location, fmt::format("`{}` holds {} to {}", variable.name,
                                                 variable.lowest, variable.highest));
  }
  return value;
}

// A pointer that is not given is taken to be present and well aligned.
expr::Values read_values(const Program& program, const Strings& assignments) {
  constexpr int64_t aligned_address = 0x10000;
  std::map<std::string, expr::Variable> variables;
  expr::Values values;
  for (const Expr& fact : device_facts()) variables[fact.text()] = fact.variable();
  for (const Parameter& parameter : program.parameters) {
    variables[parameter.name] = parameter.variable();
    if (parameter.type.is_pointer) values[parameter.name] = aligned_address;
    if (!parameter.is_dimension) continue;
    const expr::Range range = expr::range_under(Expr::of(parameter.variable()), program.domain);
    if (range.is_point()) values[parameter.name] = range.low;
  }
  for (const std::string& assignment : assignments) {
    const Text text = Text::standalone("argument", assignment);
    const std::vector<Text> sides = manifest::split_text(text, '=');
    if (sides.size() != 2) throw wrong_input(text.location, "expected NAME=VALUE");
    const auto variable = variables.find(sides[0].value);
    if (variable == variables.end()) {
      throw wrong_input(sides[0].location,
                        fmt::format("there is no parameter `{}`", sides[0].value),
                        suggest(sides[0].value,
                                map_to_strings(variables, [](const auto& v) { return v.first; })));
    }
    values[variable->first] = read_value(sides[1], variable->second);
  }
  return values;
}

std::string name_of(DecisionKind kind) {
  switch (kind) {
    case DecisionKind::taken: return "taken";
    case DecisionKind::refused: return "refused";
    case DecisionKind::invalid: return "invalid";
    default: return "not reached";
  }
}

Json explain_target(const Program& program, const Target& target, expr::Values values) {
  values.try_emplace("sm_count", int64_t{target.sm_count});
  values.try_emplace(device_shared_memory().text(), int64_t{target.shared_bytes});
  const CallPrediction prediction = predict_call(program, target, values);

  Json json{{"target", target.name}, {"status", prediction.status}, {"candidates", Json::array()}};
  for (const VariantDecision& decision : prediction.decisions) {
    json["candidates"].push_back({{"name", decision.variant->name},
                                  {"outcome", name_of(decision.kind)},
                                  {"reason", decision.reason}});
    if (decision.kind != DecisionKind::taken) continue;
    json.update({{"chosen", decision.variant->name},
                 {"grids", decision.grids},
                 {"settings", decision.variant->settings()}});
  }
  for (const DroppedVariant& dropped : program.dropped) {
    if (dropped.target != &target) continue;
    json["candidates"].push_back(
        {{"name", dropped.name}, {"outcome", "dropped"}, {"reason", dropped.reason}});
  }
  return json;
}

// How far apart they are, in doublings.
double distance_between(const tune::Sizes& sizes, const expr::Values& values) {
  double distance = 0;
  for (const auto& [name, size] : sizes) {
    const auto given = values.find(name);
    if (given == values.end() || !std::holds_alternative<int64_t>(given->second)) continue;
    const auto doublings = [](int64_t n) {
      return std::log2(std::max(static_cast<double>(n), 0.5));
    };
    distance += std::abs(doublings(size) - doublings(std::get<int64_t>(given->second)));
  }
  return distance;
}

// At the measured sizes that are nearest to the call's, the fastest first.
Json measurements_json(const tune::Site& site, const expr::Values& values) {
  const auto nearest =
      std::min_element(site.sizes.begin(), site.sizes.end(), [&](const auto& a, const auto& b) {
        return distance_between(a, values) < distance_between(b, values);
      });
  std::multimap<double, Json> ranked;
  for (const tune::Candidate& candidate : site.candidates) {
    const auto& [time, spread, dropped] =
        candidate.timings.at(static_cast<size_t>(nearest - site.sizes.begin()));
    Json json{{"setting", candidate.setting}};
    json.update(time > 0 ? Json{{"microseconds", time}, {"spread", spread}}
                         : Json{{"dropped", dropped}});
    ranked.emplace(time > 0 ? time : INFINITY, std::move(json));
  }
  Json json{{"launch", site.launch},
            {"gpu", site.gpu},
            {"cache", site.cache},
            {"sizes", *nearest},
            {"candidates", Json::array()}};
  for (const auto& [time, candidate] : ranked) json["candidates"].push_back(candidate);
  return json;
}

void print_measurements(const Json& json) {
  const std::string launch = json.at("launch");
  print_line(
      fmt::format("  {}measured at {} on {}, with a {} cache:", launch.empty() ? "" : launch + ", ",
                  tune::text_of(json.at("sizes")), json.value("gpu", ""), json.value("cache", "")));
  std::vector<Strings> rows;
  for (const Json& each : json.at("candidates")) {
    const std::string label = tune::label_of(each.at("setting"));
    rows.push_back(
        each.contains("dropped")
            ? Strings{"dropped", fmt::format("{} ({})", label, each.value("dropped", ""))}
            : Strings{fmt::format("{:.2f} +- {:.2f} us", each.value("microseconds", 0.0),
                                  each.value("spread", 0.0) / 2),
                      label});
  }
  print_table(rows, 4);
}

void print_explanation(const Json& json) {
  const std::string target = json.at("target");
  if (json.contains("chosen")) {
    print_line(fmt::format("{}: runs {} on grid ({}) with {}", target,
                           json["chosen"].get<std::string>(), join(json["grids"], "), ("),
                           json["settings"].get<std::string>()));
  } else {
    print_line(fmt::format("{}: returns {}", target, json.at("status").get<int>()));
  }
  std::vector<Strings> rows;
  for (const Json& candidate : json.at("candidates")) {
    rows.push_back({candidate.at("name"), candidate.at("outcome"), candidate.at("reason")});
  }
  print_table(rows, 2);
  for (const Json& measured : json.value("measurements", Json::array()))
    print_measurements(measured);
}

}  // namespace

void run_explain(const Context& context, const std::string& symbol, const Strings& assignments) {
  build::Project project = build::open_project(context.directory, context.targets);
  narrow_to(project, symbol);
  build::Session session(project, context.session, *context.console);
  const expr::Values values = read_values(session.declare_library().programs.front(), assignments);
  const Library library = session.compile_library();
  Json targets = Json::array();
  for (const Target* target : library.targets) {
    targets.push_back(explain_target(library.programs.front(), *target, values));
    for (const tune::Site& site : session.tuning()) {
      if (site.entry == library.programs.front().name && site.target == target->name &&
          !site.sizes.empty())
        targets.back()["measurements"].push_back(measurements_json(site, values));
    }
  }
  if (context.wants_json) {
    print_json(
        {{"ok", true}, {"symbol", library.symbol(library.programs.front())}, {"targets", targets}});
  } else {
    for (const Json& explanation : targets) print_explanation(explanation);
  }
}

}  // namespace precast::cli
