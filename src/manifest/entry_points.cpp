#include "manifest/entry_points.hpp"

#include <fmt/format.h>

#include <set>

#include "manifest/function_interface.hpp"
#include "manifest/limits.hpp"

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
  if (program.find_parameter(name.value) != nullptr) throw refuse("is declared twice", "");
  const bool is_in_signature =
      std::any_of(kernel.signature.begin(), kernel.signature.end(),
                  [&](const ParameterSpec& each) { return each.name.value == name.value; });
  for (const VariantSpec& spec : kernel.variants) {
    if (spec.language->has_factory && is_in_signature) continue;
    if (find_named(spec.constants, name.value) != nullptr ||
        find_named(spec.derived, name.value) != nullptr) {
      throw refuse("is both a C parameter and a constant", "remove one of the two");
    }
  }
  program.parameters.push_back(std::move(parameter));
}

void add_parameters(EntryPoint& entry) {
  const KernelSpec& kernel = *entry.kernel;
  const bool takes_hints =
      std::any_of(kernel.variants.begin(), kernel.variants.end(),
                  [](const VariantSpec& r) { return r.language->takes_hints; });
  for (const auto* list : {&kernel.signature, &kernel.host}) {
    for (const auto& [name, type] : *list) {
      add_parameter(name,
                    {name.value, resolve_type(type, entry.types),
                     takes_hints ? type.hint : Hint::none, type.is_optional},
                    kernel, entry.program);
    }
  }
  for (const Axis& axis : kernel.axes) {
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
}

Strings describe_kernel(const KernelSpec& kernel) {
  Strings sources;
  for (const VariantSpec& spec : kernel.variants) {
    const std::string source = spec.source.text_without_folder();
    if (!contains(sources, source)) sources.push_back(source);
  }
  Strings lines{fmt::format("Launches {}.", join(sources, " or "))};
  if (kernel.requirement) {
    lines.push_back("Requires " +
                    replace_all(std::string(trim(kernel.requirement_text)), "\n", " "));
  }
  return lines;
}

std::vector<EntryPoint> entry_points_of(const EntryPoint& table, const TypeTable& types) {
  std::vector<EntryPoint> entries{table};
  for (const auto& [variable, choices] : types) {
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
    check_entry_name(entry.program.name, entry.table_name().location);
    if (entry.function != nullptr) {
      declare_function(entry);
    } else {
      add_parameters(entry);
      entry.program.description = describe_kernel(*entry.kernel);
    }
  }
  return entries;
}

void drop_unused_models(Manifest& manifest) {
  std::erase_if(manifest.models, [&](const auto& model) {
    return std::ranges::none_of(manifest.functions,
                                [&](const FunctionSpec& each) { return each.model == model; });
  });
}

// The tables of the kernels that any function may call in place of an operator.
Strings kernels_of_operators(const Manifest& manifest) {
  Strings tables;
  for (const auto& each : manifest.operators) {
    if (each->kernel) tables.push_back(each->kernel_table);
  }
  return tables;
}

}  // namespace

std::vector<EntryPoint> list_entry_points(const Manifest& manifest) {
  check_variant_count(manifest);
  std::vector<EntryPoint> all;
  std::map<std::string, std::string> owners;
  Diagnostics problems;
  const auto add = [&](const EntryPoint& table, const TypeTable& types) {
    const Text& name = table.table_name();
    for (EntryPoint& entry : entry_points_of(table, types)) {
      const auto [owner, is_new] = owners.emplace(entry.program.name, name.value);
      if (!is_new) {
        throw wrong_input(name.location,
                          fmt::format("`{}` and `{}` both make the entry point `{}`", owner->second,
                                      name.value, owner->first),
                          "rename one of them");
      }
      all.push_back(std::move(entry));
    }
  };
  for (const KernelSpec& kernel : manifest.kernels) {
    problems.attempt([&] { add({&kernel, nullptr, {}, {kernel.name.value}}, kernel.types); });
  }
  for (const FunctionSpec& function : manifest.functions) {
    problems.attempt([&] { add({nullptr, &function, {}, {function.name.value}}, function.types); });
  }
  problems.throw_if_failed();
  return all;
}

expr::Scope general_scope(const EntryPoint& entry) {
  expr::Scope scope;
  for (const Expr& fact : device_facts()) scope[fact.text()] = fact;
  for (const auto& [name, type] : entry.types) scope[name] = Expr::literal(std::string(type->name));
  for (const Parameter& parameter : entry.program.parameters) {
    scope[parameter.name] = Expr::of(parameter.variable());
  }
  return scope;
}

Manifest narrowed_to(const Manifest& manifest, const EntryPoint& entry) {
  Manifest narrow = manifest;
  const Strings called = entry.function != nullptr ? kernels_of_operators(manifest) : Strings{};
  std::erase_if(narrow.kernels,
                [&](const KernelSpec& kernel) { return !contains(called, kernel.name.value); });
  narrow.functions.clear();
  TypeTable& types = entry.kernel != nullptr ? narrow.kernels.emplace_back(*entry.kernel).types
                                             : narrow.functions.emplace_back(*entry.function).types;
  for (auto& [variable, choices] : types) choices = {entry.types.at(variable.value)};
  drop_unused_models(narrow);
  return narrow;
}

void keep_entry_points(Manifest& manifest, const Strings& wanted) {
  Strings known = map_to_strings(manifest.backends, [](const auto& b) { return b.name.value; });
  Strings tables;
  for (const EntryPoint& entry : list_entry_points(manifest)) {
    for (const std::string& name : {entry.program.name, manifest.name + "_" + entry.program.name}) {
      known.push_back(name);
      if (contains(wanted, name)) tables.push_back(entry.table_name().value);
    }
  }
  for (const std::string& name : wanted) {
    if (contains(known, name)) continue;
    throw wrong_input({}, fmt::format("there is no entry point `{}`", name), suggest(name, known));
  }
  const auto is_unwanted = [&](const auto& table) { return !contains(tables, table.name.value); };
  std::erase_if(manifest.functions, is_unwanted);
  drop_unused_models(manifest);
  if (!manifest.functions.empty()) tables = concatenate({tables, kernels_of_operators(manifest)});
  std::erase_if(manifest.kernels, is_unwanted);
  std::erase_if(manifest.backends, [&](const auto& b) { return !contains(wanted, b.name.value); });
}

void redeclare(EntryPoint& entry, const KernelSpec& completed) {
  entry.kernel = &completed;
  entry.program.parameters.clear();
  add_parameters(entry);
}

}  // namespace precast::manifest
