#include "manifest/entry_points.hpp"

#include <fmt/format.h>

#include <set>

namespace precast::manifest {
namespace {

void check_entry_name(const std::string& name, const Location& location) {
  static const Strings taken{"load", "abi_version", "error_string", "last_error", "rt"};
  static const Strings endings{"_workspace", "_workspace_max", "_supported",
                               "_bind",      "_rebind",        "_set_fallback"};
  std::string problem;
  if (contains(taken, name)) problem = "every library has a function of that name";
  if (to_lower(name).starts_with("rt_")) problem = "`rt_` starts the library's own helpers";
  for (const std::string& ending : endings) {
    if (name.ends_with(ending)) problem = fmt::format("`{}` ends the names of helpers", ending);
  }
  if (!problem.empty()) {
    throw wrong_input(location,
                      fmt::format("an entry point cannot be named `{}`: {}", name, problem),
                      "rename the table; the Python function can keep its name");
  }
}

void add_parameter(const Text& name, Parameter parameter, const KernelSpec& kernel,
                   Program& program) {
  check_name(name, "a parameter");
  const auto refuse = [&](std::string_view why, std::string hint) {
    return wrong_input(name.location, fmt::format("`{}` {}", name.value, why), std::move(hint));
  };
  if (name.value == device_shared_memory().text()) {
    throw refuse("is a fact about the device", "give the C parameter another name, and `bind` it");
  }
  for (const Parameter& earlier : program.parameters) {
    if (earlier.name == name.value) throw refuse("is declared twice", "");
  }
  for (const Recipe& recipe : kernel.recipes) {
    if (find_named(recipe.constants, name.value) != nullptr ||
        find_named(recipe.derived, name.value) != nullptr) {
      throw refuse("is both a C parameter and a constant", "remove one of the two");
    }
  }
  program.parameters.push_back(std::move(parameter));
}

void add_parameters(EntryPoint& entry) {
  const KernelSpec& kernel = *entry.kernel;
  double cases = 1;
  for (const auto* list : {&kernel.signature, &kernel.host}) {
    for (const auto& [name, type] : *list) {
      add_parameter(name,
                    {name.value, resolve_type(type, entry.types), type.hint, type.is_optional},
                    kernel, entry.program);
      cases *= type.is_optional ? 2 : 1;
    }
  }
  for (const Axis& axis : kernel.axes) {
    cases *= static_cast<double>(axis.rows.size());
    for (size_t column = 0; column < axis.names.size(); ++column) {
      std::set<int64_t> choices;
      for (const auto& row : axis.rows) {
        choices.insert(Expr::make(expr::Op::to_int, {Expr::literal(row[column])}).as_integer());
      }
      const Text& name = axis.names[column];
      add_parameter(
          name,
          {name.value, {data_type("i64")}, Hint::none, false, {choices.begin(), choices.end()}},
          kernel, entry.program);
    }
  }
  if (cases > most_cases) {
    throw wrong_input(kernel.name.location,
                      fmt::format("`{}` has {:.0f} specialisations, and the limit is {}",
                                  kernel.name.value, cases, most_cases),
                      "each optional pointer doubles the count; use `none` for those never passed");
  }
}

Strings describe_kernel(const KernelSpec& kernel) {
  Strings sources;
  for (const Recipe& recipe : kernel.recipes) {
    // Without its folder, which may be one machine's.
    const std::string text = recipe.source.text();
    const std::string source = text.substr(text.rfind('/') + 1);
    if (!contains(sources, source)) sources.push_back(source);
  }
  Strings lines{fmt::format("Launches {}.", join(sources, " or "))};
  if (kernel.requirement) {
    lines.push_back("Requires " +
                    replace_all(std::string(trim(kernel.requirement_text)), "\n", " "));
  }
  return lines;
}

std::vector<EntryPoint> entry_points_of(const KernelSpec& kernel) {
  constexpr size_t most_type_choices = 1024;
  std::vector<EntryPoint> entries{{&kernel, {}, {.name = kernel.name.value}}};
  for (const auto& [variable, choices] : kernel.types) {
    if (entries.size() * choices.size() > most_type_choices) {
      throw wrong_input(variable.location,
                        fmt::format("`types` makes more than {} entry points", most_type_choices));
    }
    std::vector<EntryPoint> product;
    for (const EntryPoint& entry : entries) {
      for (const DataType* type : choices) {
        product.push_back(entry);
        product.back().types[variable.value] = type;
        product.back().program.name += fmt::format("_{}", type->name);
      }
    }
    entries = std::move(product);
  }
  for (EntryPoint& entry : entries) {
    check_entry_name(entry.program.name, kernel.name.location);
    add_parameters(entry);
    entry.program.description = describe_kernel(kernel);
  }
  return entries;
}

}  // namespace

std::vector<EntryPoint> list_entry_points(const Manifest& manifest) {
  std::vector<EntryPoint> all;
  std::map<std::string, const KernelSpec*> owners;
  Diagnostics problems;
  for (const KernelSpec& kernel : manifest.kernels) {
    problems.attempt([&] {
      for (EntryPoint& entry : entry_points_of(kernel)) {
        const auto [owner, is_new] = owners.emplace(entry.program.name, &kernel);
        if (!is_new) {
          throw wrong_input(kernel.name.location,
                            fmt::format("kernels `{}` and `{}` both make the entry point `{}`",
                                        owner->second->name.value, kernel.name.value, owner->first),
                            "rename one of them");
        }
        all.push_back(std::move(entry));
      }
    });
  }
  problems.throw_if_failed();
  return all;
}

Library declared_library(const Manifest& manifest) {
  Library library{manifest.name, manifest.abi_version, manifest.targets, {}, true};
  for (EntryPoint& entry : list_entry_points(manifest)) {
    library.programs.push_back(std::move(entry.program));
  }
  return library;
}

}  // namespace precast::manifest
