#include "manifest/manifest.hpp"

#include <fmt/format.h>

#include "expr/print.hpp"
#include "manifest/document.hpp"
#include "manifest/entry_points.hpp"
#include "manifest/read_backend.hpp"
#include "manifest/read_function.hpp"
#include "manifest/read_kernel.hpp"
#include "manifest/read_model.hpp"
#include "manifest/read_operator.hpp"

namespace precast::manifest {
namespace {

Strings read_bindings(const Node& list) {
  const Strings known{"cpp", "pkg-config", "python", "rust"};
  Strings chosen;
  for (const Text& name : list.texts()) {
    if (!contains(known, name.value)) {
      throw wrong_input(name.location, "there are no bindings called `" + name.value + "`",
                        "choose among " + join(known, ", "));
    }
    if (!contains(chosen, name.value)) chosen.push_back(name.value);
  }
  return chosen;
}

void read_library(const Node& table, Manifest& manifest) {
  table.allow_only({"name", "targets", "abi_version", "default_target", "notice", "bindings"});
  const Text name = table.require("name", R"(name = "ops")").text();
  check_name(name, "a library");
  if (to_lower(name.value + "_").starts_with("rt_")) {
    throw wrong_input(name.location, "the prefix `rt` is kept for the runtime", "choose another");
  }
  manifest.name = name.value;

  const Node& targets = table.require("targets", R"(targets = ["sm_80", "sm_90a"])");
  manifest.targets = find_targets(targets.texts());
  if (manifest.targets.empty()) {
    throw wrong_input(targets.location, "a library needs at least one target",
                      R"(for example, targets = ["sm_80", "sm_90a"])");
  }
  const Node* chosen = table.find("default_target");
  manifest.default_target =
      find_target((chosen != nullptr ? *chosen : targets.items().front()).text());
  if (const Node* notice = table.find("notice")) manifest.notice = notice_lines(notice->text());
  if (const Node* bindings = table.find("bindings")) manifest.bindings = read_bindings(*bindings);
  if (const Node* version = table.find("abi_version")) {
    if (version->integer() < 0 || version->integer() > INT32_MAX) {
      throw wrong_input(version->location, "`abi_version` must be from 0 to 2147483647");
    }
    manifest.abi_version = static_cast<int>(version->integer());
  }
}

void read_python(const Node& table, PythonSpec& python) {
  table.allow_only({"path", "env", "preload"});
  if (const Node* preload = table.find("preload")) {
    for (const Text& module : preload->texts()) {
      if (module.value.ends_with(".py") || !is_identifier(c_name_of(module.value))) {
        throw wrong_input(module.location, fmt::format("`{}` is not a module's name", module.value),
                          R"(write it as `import` takes it, as in "package.module")");
      }
      python.preloaded.push_back(module.value);
    }
  }
  if (const Node* path = table.find("path")) python.path = path->texts();
  const Node* environment = table.find("env");
  if (environment == nullptr) return;
  for (const Node& entry : environment->entries()) {
    check_name(entry.key, "an environment variable");
    const bool is_integer =
        entry.kind == Node::Kind::value && std::holds_alternative<int64_t>(entry.value);
    python.environment[entry.key.value] =
        is_integer ? expr::to_string(entry.value) : entry.text().value;
  }
}

void add_kernel(const Node& table, const Languages& languages, Manifest& manifest) {
  for (const LanguageSyntax* language : languages) {
    if (language->is_function && table.find(language->name) != nullptr) {
      manifest.functions.push_back(read_function(table, language->name));
      return;
    }
  }
  manifest.kernels.push_back(read_kernel(table, languages));
}

}  // namespace

std::vector<const ArgumentSpec*> FunctionSpec::c_arguments() const {
  std::vector<const ArgumentSpec*> arguments;
  for (const auto* list : {&inputs, &weights, &results}) {
    for (const ArgumentSpec& argument : *list) {
      if (argument.kind != ArgumentSpec::Kind::bare) arguments.push_back(&argument);
    }
  }
  return arguments;
}

const ArgumentSpec* FunctionSpec::find_input(std::string_view wanted) const {
  for (const ArgumentSpec& input : inputs) {
    if (input.name.value == wanted) return &input;
  }
  return nullptr;
}

bool FunctionSpec::is_output(const ArgumentSpec& argument) const {
  return std::any_of(results.begin(), results.end(),
                     [&](const ArgumentSpec& result) { return &result == &argument; });
}

Strings Manifest::banner(const Strings& lines) const {
  return notice.empty() ? lines : concatenate({notice, {""}, lines});
}

std::vector<Program> Manifest::callbacks() const {
  std::vector<Program> all;
  for (const auto& each : operators) {
    if (each->is_callback()) all.push_back(each->operands);
  }
  return all;
}

std::vector<const Reference*> Manifest::references() const {
  std::vector<const Reference*> all;
  for (const KernelSpec& kernel : kernels) {
    for (const VariantSpec& spec : kernel.variants) all.push_back(&spec.source);
  }
  for (const FunctionSpec& function : functions) {
    if (!function.model || !function.model->pretrained) all.push_back(&function.source);
    for (const Replacement& replacement : function.replacements) all.push_back(&replacement.helper);
  }
  for (const auto& each : operators) {
    if (const std::optional<Reference>& source = each->python) all.push_back(&*source);
  }
  return all;
}

Strings notice_lines(const Text& text) {
  return map_to_strings(split(trim(text.value), '\n'), [](std::string line) {
    std::replace_if(
        line.begin(), line.end(), [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
    return line.substr(0, line.find_last_not_of(' ') + 1);
  });
}

Manifest read_settings(const Node& document) {
  Manifest manifest;
  read_library(document.require("library", "[library]"), manifest);
  if (const Node* python = document.find("python")) read_python(*python, manifest.python);
  return manifest;
}

Manifest read_manifest(SourceFile file, const Languages& languages) {
  const Node document = parse_document(std::move(file));
  document.allow_only({"library", "python", "kernel", "function", "model", "operator", "backend"});

  Manifest manifest;
  Diagnostics problems;
  problems.attempt([&] { read_library(document.require("library", "[library]"), manifest); });
  if (const Node* python = document.find("python")) {
    problems.attempt([&] { read_python(*python, manifest.python); });
  }
  size_t table_count = 0;
  const auto read_tables = [&](const char* key, const auto& add) {
    const Node* tables = document.find(key);
    if (tables == nullptr) return;
    problems.attempt([&] {
      for (const Node& table : tables->entries()) {
        if (problems.all().size() >= most_problems) break;
        ++table_count;
        problems.attempt([&] { add(table); });
      }
    });
  };
  read_tables("kernel", [&](const Node& table) { add_kernel(table, languages, manifest); });
  read_tables("function",
              [&](const Node& table) { manifest.functions.push_back(read_function(table)); });
  read_tables("model",
              [&](const Node& table) { manifest.models.push_back(read_model(table, manifest)); });
  read_tables("backend",
              [&](const Node& table) { manifest.backends.push_back(read_backend(table)); });
  if (table_count == 0 && !problems.has_failed()) {
    problems.add(
        wrong_input(document.location, "no kernel is declared",
                    "write [kernel.NAME], [function.NAME], [model.NAME] or [backend.NAME]"));
  }
  std::vector<EntryPoint> entries;
  problems.attempt([&] { entries = list_entry_points(manifest); });
  problems.attempt([&] { check_model_names(manifest, entries); });
  problems.throw_if_failed();
  read_tables("operator", [&](const Node& table) {
    manifest.operators.push_back(
        std::make_shared<const OperatorSpec>(read_operator(table, entries)));
  });
  problems.throw_if_failed();
  for (FunctionSpec& function : manifest.functions) function.operators = manifest.operators;
  return manifest;
}

}  // namespace precast::manifest
