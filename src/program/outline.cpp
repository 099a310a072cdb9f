#include "program/outline.hpp"

#include <fmt/format.h>

#include <set>

#include "expr/syntax.hpp"

namespace precast {
namespace {

using expr::Op;

// Version 2 adds a kernel's closure and globals to its recipe.
constexpr int outline_version = 2;

void add_needs(const Program& program, const Launch& launch, Exprs& needs,
               std::set<std::string>& checked) {
  for (const Check& check : launch.checks) {
    const Expr& value = check.value;
    const bool is_address = value.type() == expr::Type::pointer;
    if (is_address && program.find_parameter(expr::base_of(value).name) == nullptr) continue;
    const Expr sixteen = Expr::integer(16);
    Expr need;
    if (!check.wants_multiple_of_16) {
      need = expr::all_of({Expr::make(Op::greater_equal, {value, Expr::integer(check.lowest)}),
                           Expr::make(Op::less_equal, {value, Expr::integer(check.highest)})});
    } else if (is_address) {
      need = Expr::make(Op::aligned, {value, sixteen});
    } else {
      need = Expr::make(Op::equal, {Expr::make(Op::modulo, {value, sixteen}), Expr()});
    }
    if (!need.is(true) && checked.insert(need.text()).second) needs.push_back(need);
  }
}

// The part of a recipe's arguments that one of the binary's parameters comes from.
Json* argument_of(Json& recipe, const Json& slot) {
  Json* argument = nullptr;
  for (const size_t index : slot.value("path", std::vector<size_t>{}))
    argument = &(argument == nullptr ? recipe.at("arguments") : argument->at("items")).at(index);
  return argument;
}

// Launches with different hints may compile to the same binary. That binary can rely only on the
// hints that both launches have.
void keep_common_hints(Json& recipe, Json other) {
  const std::string hint = "is_multiple_of_16";
  const Json& slots = recipe.at("slots");
  for (size_t i = 0; i < std::min(slots.size(), other.at("slots").size()); ++i) {
    Json* ours = argument_of(recipe, slots[i]);
    const Json* theirs = argument_of(other, other["slots"][i]);
    if (ours != nullptr && ours->contains(hint) &&
        (theirs == nullptr || !theirs->value(hint, false)))
      (*ours)[hint] = false;
  }
}

Route route_of(const Program& program, const Variant& variant, Json& recipes) {
  constexpr size_t digest_digits = 24;
  Route route{.name = variant.name, .guard = variant.guard, .is_refusal = !variant.refusal.empty()};
  std::set<std::string> checked;
  std::set<const Kernel*> seen;
  for (const Launch* launch : launches_of(variant)) {
    add_needs(program, *launch, route.needs, checked);
    route.grids.push_back(launch->grid);
    const std::string& image =
        route.images.emplace_back(launch->kernel->digest.substr(0, digest_digits));
    if (launch->kernel->recipe.empty() || !seen.insert(launch->kernel.get()).second) continue;
    Json recipe = Json::parse(launch->kernel->recipe);
    if (recipes.contains(image)) {
      keep_common_hints(recipes[image], std::move(recipe));
    } else {
      recipes[image] = std::move(recipe);
    }
  }
  return route;
}

template <typename Range>
Json expression_texts(const Range& expressions) {
  return map_to_strings(expressions, [](const Expr& e) { return e.text(); });
}

std::string one_to_a_line(const Strings& items) { return "\n" + join(items, ",\n") + "\n"; }

std::string entry_text(const EntryOutline& entry) {
  Json parameters = Json::array();
  for (const Parameter& parameter : entry.program.parameters) {
    parameters.push_back({{"name", parameter.name},
                          {"type", parameter.type.element->name},
                          {"is_pointer", parameter.type.is_pointer},
                          {"is_const", parameter.type.is_const},
                          {"is_optional", parameter.is_optional},
                          {"is_dimension", parameter.is_dimension}});
  }
  Strings routes;
  for (const auto& [target, list] : entry.routes) {
    for (const Route& route : list) {
      Json grids = Json::array();
      for (const auto& grid : route.grids) grids.push_back(expression_texts(grid));
      routes.push_back(to_text({{"target", target->name},
                                {"name", route.name},
                                {"guard", expression_texts(route.guard)},
                                {"needs", expression_texts(route.needs)},
                                {"grids", grids},
                                {"images", route.images},
                                {"is_refusal", route.is_refusal}}));
    }
  }
  return fmt::format(
      R"({{"name":{},"is_function":{},"domain":{},"parameters":{},"variants":[{}]}})",
      to_text(entry.program.name), entry.program.is_function,
      to_text(expression_texts(entry.program.domain)), to_text(parameters), one_to_a_line(routes));
}

EntryOutline read_entry(const Json& json, const std::string& file) {
  EntryOutline entry{{.name = json.at("name"), .is_function = json.at("is_function")}};
  expr::Scope scope;
  for (const Expr& fact : device_facts()) scope[fact.text()] = fact;
  for (const Json& each : json.at("parameters")) {
    const DataType* element = find_data_type(each.at("type").get<std::string>());
    if (element == nullptr) throw failure("a parameter has no known type");
    const Parameter& parameter = entry.program.parameters.emplace_back(
        Parameter{.name = each.at("name"),
                  .type = {element, each.at("is_pointer"), each.at("is_const")},
                  .is_optional = each.at("is_optional"),
                  .is_dimension = each.at("is_dimension")});
    expr::Variable variable = parameter.variable();
    if (entry.program.is_function) variable.pointee_bytes = 1;
    scope[parameter.name] = Expr::of(variable);
  }
  const auto read = [&](const Json& texts) {
    Exprs all;
    for (const Json& text : texts)
      all.push_back(expr::resolve(expr::parse_printed(Text::standalone(file, text)), scope));
    return all;
  };
  entry.program.domain = read(json.at("domain"));
  for (const Json& each : json.at("variants")) {
    Route& route = entry.routes[find_target({each.at("target"), {}})].emplace_back(
        Route{each.at("name"),
              read(each.at("guard")),
              read(each.at("needs")),
              {},
              each.at("images"),
              each.at("is_refusal")});
    for (const Json& texts : each.at("grids")) {
      const Exprs grid = read(texts);
      route.grids.push_back({grid.at(0), grid.at(1), grid.at(2)});
    }
  }
  return entry;
}

}  // namespace

Outline outline_of(const Library& library) {
  Outline outline;
  for (const Program& program : library.programs) {
    EntryOutline& entry =
        outline.entries.emplace_back(EntryOutline{{.name = program.name,
                                                   .parameters = program.parameters,
                                                   .is_function = program.is_function,
                                                   .domain = program.domain}});
    for (const auto& [target, variants] : program.variants) {
      for (const Variant& variant : variants)
        entry.routes[target].push_back(route_of(program, variant, outline.recipes));
    }
  }
  return outline;
}

std::string outline_text(const Outline& outline, const Strings& banner) {
  Strings recipes;
  for (const auto& [image, recipe] : outline.recipes.items())
    recipes.push_back(to_text(image) + ":" + to_text(recipe));
  return fmt::format(R"({{"notice":{},"version":{},"entry_points":[{}],"recipes":{{{}}}}})"
                     "\n",
                     to_text(banner), outline_version,
                     one_to_a_line(map_to_strings(outline.entries, entry_text)),
                     one_to_a_line(recipes));
}

Outline parse_outline(const std::string& text, const std::string& file) {
  const auto damaged = [&](const char* why) {
    return failure(file + " is damaged", "write it anew with `precast vendor`", why);
  };
  check_not_utf16({file, text.substr(0, 2)}, ExitStatus::failed);
  if (is_nested_too_deeply(text)) throw damaged("it is nested too deeply");
  try {
    const Json json = Json::parse(text);
    if (const double version = json.at("version"); version > outline_version) {
      throw machine_lacks(fmt::format("{} has version {}, and this Precast reads up to {}", file,
                                      version, outline_version),
                          "install a newer Precast");
    }
    Outline outline{{}, json.at("recipes")};
    for (const Json& entry : json.at("entry_points"))
      outline.entries.push_back(read_entry(entry, file));
    return outline;
  } catch (const Json::exception& error) {
    throw damaged(error.what());
  } catch (const std::out_of_range& error) {
    throw damaged(error.what());
  }
}

}  // namespace precast
