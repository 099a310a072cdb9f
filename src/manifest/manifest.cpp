#include "manifest/manifest.hpp"

#include <fmt/format.h>

#include "expr/print.hpp"
#include "manifest/document.hpp"
#include "manifest/entry_points.hpp"
#include "manifest/read_function.hpp"
#include "manifest/read_kernel.hpp"

namespace precast::manifest {
namespace {

void read_library(const Node& table, Manifest& manifest) {
  table.allow_only({"name", "targets", "abi_version", "default_target"});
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
  if (const Node* target = table.find("default_target")) find_target(target->text());
  if (const Node* version = table.find("abi_version")) {
    if (version->integer() < 0 || version->integer() > INT32_MAX) {
      throw wrong_input(version->location, "`abi_version` must be from 0 to 2147483647");
    }
    manifest.abi_version = static_cast<int>(version->integer());
  }
}

void read_python(const Node& table, PythonSpec& python) {
  table.allow_only({"path", "env"});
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

Manifest read_manifest(SourceFile file) {
  const Node document = parse_document(std::move(file));
  for (const char* key : {"backend"}) {
    if (const Node* table = document.find(key)) {
      throw wrong_input(table->key.location,
                        fmt::format("this version of Precast cannot build a `[{}]`", key),
                        "it builds `[kernel.NAME]` and `[function.NAME]` tables");
    }
  }
  document.allow_only({"library", "python", "kernel", "function"});

  Manifest manifest;
  Diagnostics problems;
  problems.attempt([&] { read_library(document.require("library", "[library]"), manifest); });
  if (const Node* python = document.find("python")) {
    problems.attempt([&] { read_python(*python, manifest.python); });
  }
  size_t table_count = 0;
  const auto read_tables = [&](const char* key, auto& specs, const auto& read) {
    const Node* tables = document.find(key);
    if (tables == nullptr) return;
    problems.attempt([&] {
      for (const Node& table : tables->entries()) {
        ++table_count;
        problems.attempt([&] { specs.push_back(read(table)); });
      }
    });
  };
  read_tables("kernel", manifest.kernels, read_kernel);
  read_tables("function", manifest.functions, read_function);
  if (table_count == 0 && !problems.has_failed()) {
    problems.add(wrong_input(document.location, "no kernel is declared",
                             "write [kernel.NAME] or [function.NAME]"));
  }
  problems.attempt([&] { list_entry_points(manifest); });
  problems.throw_if_failed();
  return manifest;
}

}  // namespace precast::manifest
