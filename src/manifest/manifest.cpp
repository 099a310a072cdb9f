#include "manifest/manifest.hpp"

#include <fmt/format.h>

#include "expr/print.hpp"
#include "manifest/document.hpp"
#include "manifest/entry_points.hpp"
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

Manifest read_manifest(SourceFile file) {
  const Node document = parse_document(std::move(file));
  for (const char* key : {"function", "backend"}) {
    if (const Node* table = document.find(key)) {
      throw wrong_input(table->key.location,
                        fmt::format("this version of Precast cannot build a `[{}]`", key),
                        "it builds `[kernel.NAME]` tables");
    }
  }
  document.allow_only({"library", "python", "kernel"});

  Manifest manifest;
  Diagnostics problems;
  problems.attempt([&] { read_library(document.require("library", "[library]"), manifest); });
  if (const Node* python = document.find("python")) {
    problems.attempt([&] { read_python(*python, manifest.python); });
  }
  problems.attempt([&] {
    const Node& kernels = document.require("kernel", "[kernel.scale]");
    if (kernels.entries().empty()) {
      throw wrong_input(kernels.location, "no kernel is declared", "write [kernel.NAME]");
    }
    for (const Node& table : kernels.entries()) {
      problems.attempt([&] { manifest.kernels.push_back(read_kernel(table)); });
    }
  });
  problems.attempt([&] { list_entry_points(manifest); });
  problems.throw_if_failed();
  return manifest;
}

}  // namespace precast::manifest
