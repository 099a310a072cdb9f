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

struct CandidateVariant {
  std::string name;
  std::string outcome;
  std::string reason;
};

struct MeasuredSetting {
  Json setting;
  tune::Timing timing;
};

// The tuning results of one launch site, at the measured sizes that are nearest to the call's.
struct Measurements {
  const tune::Site* site;
  tune::Sizes sizes;
  std::vector<MeasuredSetting> settings{};  // the fastest first
};

// What a call does on one target.
struct Explanation {
  std::string target;
  int status;
  const Variant* chosen = nullptr;
  Strings grids{};
  std::vector<CandidateVariant> candidates{};
  std::vector<Measurements> measurements{};
};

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

Explanation explain_target(const Program& program, const Target& target, expr::Values values) {
  values.try_emplace("sm_count", int64_t{target.sm_count});
  values.try_emplace(device_shared_memory().text(), int64_t{target.shared_bytes});
  const CallPrediction prediction = predict_call(program, target, values);

  Explanation explanation{std::string(target.name), prediction.status};
  for (const VariantDecision& decision : prediction.decisions) {
    explanation.candidates.push_back(
        {decision.variant->name, name_of(decision.kind), decision.reason});
    if (decision.kind != DecisionKind::taken) continue;
    explanation.chosen = decision.variant;
    explanation.grids = decision.grids;
  }
  for (const DroppedVariant& dropped : program.dropped) {
    if (dropped.target == &target)
      explanation.candidates.push_back({dropped.name, "dropped", dropped.reason});
  }
  return explanation;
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

Measurements nearest_measurements(const tune::Site& site, const expr::Values& values) {
  const auto nearest =
      std::min_element(site.sizes.begin(), site.sizes.end(), [&](const auto& a, const auto& b) {
        return distance_between(a, values) < distance_between(b, values);
      });
  std::multimap<double, MeasuredSetting> ranked;
  for (const tune::Candidate& candidate : site.candidates) {
    const tune::Timing& timing =
        candidate.timings.at(static_cast<size_t>(nearest - site.sizes.begin()));
    ranked.emplace(timing.microseconds > 0 ? timing.microseconds : INFINITY,
                   MeasuredSetting{candidate.setting, timing});
  }
  Measurements measurements{&site, *nearest};
  for (const auto& [time, setting] : ranked) measurements.settings.push_back(setting);
  return measurements;
}

Json measurements_json(const Measurements& measurements) {
  Json candidates = Json::array();
  for (const auto& [setting, timing] : measurements.settings) {
    Json json{{"setting", setting}};
    json.update(timing.microseconds > 0
                    ? Json{{"microseconds", timing.microseconds}, {"spread", timing.spread}}
                    : Json{{"dropped", timing.dropped}});
    candidates.push_back(std::move(json));
  }
  return {{"launch", measurements.site->launch},
          {"gpu", measurements.site->gpu},
          {"cache", measurements.site->cache},
          {"sizes", measurements.sizes},
          {"candidates", candidates}};
}

Json explanation_json(const Explanation& explanation) {
  Json json{{"target", explanation.target},
            {"status", explanation.status},
            {"candidates", Json::array()}};
  for (const auto& [name, outcome, reason] : explanation.candidates)
    json["candidates"].push_back({{"name", name}, {"outcome", outcome}, {"reason", reason}});
  if (explanation.chosen != nullptr) {
    json.update({{"chosen", explanation.chosen->name},
                 {"grids", explanation.grids},
                 {"settings", explanation.chosen->settings()}});
  }
  for (const Measurements& measurements : explanation.measurements)
    json["measurements"].push_back(measurements_json(measurements));
  return json;
}

void print_measurements(const Measurements& measurements) {
  const auto& site = *measurements.site;
  print_line(fmt::format(
      "  {}measured at {} on {}, with a {} cache:", site.launch.empty() ? "" : site.launch + ", ",
      tune::text_of(measurements.sizes), site.gpu, site.cache));
  std::vector<Strings> rows;
  for (const auto& [setting, timing] : measurements.settings) {
    const std::string label = tune::label_of(setting);
    rows.push_back(
        timing.microseconds > 0
            ? Strings{fmt::format("{:.2f} +- {:.2f} us", timing.microseconds, timing.spread / 2),
                      label}
            : Strings{"dropped", fmt::format("{} ({})", label, timing.dropped)});
  }
  print_table(rows, 4);
}

void print_explanation(const Explanation& explanation) {
  if (explanation.chosen != nullptr) {
    print_line(fmt::format("{}: runs {} on grid ({}) with {}", explanation.target,
                           explanation.chosen->name, join(explanation.grids, "), ("),
                           explanation.chosen->settings()));
  } else {
    print_line(fmt::format("{}: returns {}", explanation.target, explanation.status));
  }
  std::vector<Strings> rows;
  for (const auto& [name, outcome, reason] : explanation.candidates)
    rows.push_back({name, outcome, reason});
  print_table(rows, 2);
  for (const Measurements& measurements : explanation.measurements)
    print_measurements(measurements);
}

}  // namespace

void run_explain(const Context& context, const std::string& symbol, const Strings& assignments) {
  build::Project project = build::open_project(context.directory, context.targets);
  narrow_to(project, symbol);
  build::Session session(project, context.session, *context.console);
  const expr::Values values = read_values(session.declare_library().programs.front(), assignments);
  const Library library = session.compile_library();
  std::vector<Explanation> explanations;
  for (const Target* target : library.targets) {
    explanations.push_back(explain_target(library.programs.front(), *target, values));
    for (const tune::Site& site : session.tuning()) {
      if (site.entry == library.programs.front().name && site.target == target->name &&
          !site.sizes.empty())
        explanations.back().measurements.push_back(nearest_measurements(site, values));
    }
  }
  if (context.wants_json) {
    Json targets = Json::array();
    for (const Explanation& explanation : explanations)
      targets.push_back(explanation_json(explanation));
    print_json(
        {{"ok", true}, {"symbol", library.symbol(library.programs.front())}, {"targets", targets}});
  } else {
    for (const Explanation& explanation : explanations) print_explanation(explanation);
  }
}

}  // namespace precast::cli
