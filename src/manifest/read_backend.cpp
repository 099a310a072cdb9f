#include "manifest/read_backend.hpp"

#include <fmt/format.h>

#include "expr/print.hpp"
#include "manifest/read_values.hpp"

namespace precast::manifest {
namespace {

// 80, 8.0, "8.0" and "sm_80" are all the same.
Named<int> read_capability(const Node& node) {
  if (node.kind != Node::Kind::value) throw node.must_be("a capability such as 80");
  const std::string written = node.is_string() ? node.text().value : expr::to_string(node.value);
  std::string digits = written;
  std::erase_if(digits, [](char c) { return c < '0' || c > '9'; });
  if (digits.size() < 2 || digits.size() > 3 || written.starts_with("gfx")) {
    throw wrong_input(node.location, "this is not a compute capability",
                      "write, for example, min_capability = 80");
  }
  return {{written, node.location}, std::stoi(digits)};
}

}  // namespace

BackendSpec read_backend(const Node& table) {
  check_name(table.key, "a back end");
  table.allow_only({"script", "output", "sources", "targets", "default_target", "min_capability",
                    "symbols", "abi_version", "abi_symbol", "timeout", "status", "test",
                    "tolerance"});
  BackendSpec backend{table.key, table.require("script", R"(script = "scoring/build.sh")").text(),
                      table.require("output", R"(output = "libscoring.so")").text(),
                      table.require("sources", R"(sources = ["scoring/*.cu"])").texts()};
  const std::string& output = backend.output.value;
  if (output.empty() || output.starts_with('/') || contains(split(output, '/'), "..")) {
    throw wrong_input(backend.output.location,
                      "`output` must name a file inside the script's output folder");
  }
  if (const Node* targets = table.find("targets")) {
    for (const Text& name : targets->texts()) backend.targets.push_back({name, find_target(name)});
  }
  if (const Node* target = table.find("default_target")) {
    backend.default_target = {target->text(), find_target(target->text())};
  }
  if (const Node* capability = table.find("min_capability"))
    backend.least_capability = read_capability(*capability);
  if (const Node* symbols = table.find("symbols")) backend.symbols = symbols->texts();
  if (const Node* version = table.find("abi_version")) {
    const Node* symbol = table.find("abi_symbol");
    backend.abi_version = {symbol != nullptr
                               ? symbol->text()
                               : Text{table.key.value + "_abi_version", version->location},
                           version->integer()};
  } else if (table.find("abi_symbol") != nullptr) {
    (void)table.require("abi_version", "abi_version = 1");
  }
  if (const Node* timeout = table.find("timeout")) backend.seconds = read_amount(*timeout);
  if (const Node* test = table.find("test")) backend.test = test->text();
  if (const Node* tolerance = table.find("tolerance")) backend.tolerance = read_amount(*tolerance);
  if (const Node* status = table.find("status")) {
    backend.status = status->text();
    const Strings known{"experimental", "validated"};
    if (!contains(known, backend.status.value)) {
      throw wrong_input(status->location, fmt::format("unknown status `{}`", backend.status.value),
                        suggest(backend.status.value, known));
    }
  }
  return backend;
}

}  // namespace precast::manifest
