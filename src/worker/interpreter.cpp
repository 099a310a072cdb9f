#include "worker/interpreter.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>

#include "base/error.hpp"
#include "base/installation.hpp"
#include "base/process.hpp"

namespace precast::worker {
namespace {

std::optional<fs::path> search_for_python() {
  const std::string chosen = environment_variable("PRECAST_PYTHON");
  if (!chosen.empty()) return find_program(chosen);
  const std::optional<fs::path> beside = find_program(tool_path().parent_path() / "python3");
  return beside ? beside : find_program("python3");
}

// A relative entry would mean another folder in a worker, which has its own working folder.
std::string absolute_python_path() {
  Strings path = split(environment_variable("PYTHONPATH"), ':');
  for (std::string& folder : path) folder = (fs::current_path() / folder).lexically_normal();
  return join(path, ":");
}

}  // namespace

fs::path find_python() {
  if (const std::optional<fs::path> python = search_for_python()) return *python;
  const std::string chosen = environment_variable("PRECAST_PYTHON");
  throw machine_lacks(chosen.empty()
                          ? "there is no python3 in PATH"
                          : fmt::format("PRECAST_PYTHON is `{}`, which is not a program", chosen),
                      "set PRECAST_PYTHON to a Python that has Triton installed");
}

std::string python_or_empty() { return search_for_python().value_or(""); }

Environment python_identity() {
  Environment identity{{"python", python_or_empty()}, {"PYTHONPATH", absolute_python_path()}};
  for (const char* name :
       {"PYTHONHOME", "PYTHONNOUSERSITE", "PYTHONUSERBASE", "PYTHONOPTIMIZE", "PYENV_VERSION"}) {
    identity[name] = environment_variable(name);
  }
  return identity;
}

Environment worker_environment() {
  const Strings names{"PATH", "HOME", "USER", "LOGNAME", "LANG", "VIRTUAL_ENV"};
  const Strings prefixes{"PYTHON", "PYENV_", "CONDA_", "LD_", "LC_"};
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (contains(names, name) || std::any_of(prefixes.begin(), prefixes.end(),
                                             [&](const auto& p) { return name.starts_with(p); })) {
      environment[name] = environment_variable(name.c_str());
    }
  }
  environment["PYTHONPATH"] = absolute_python_path();
  return environment;
}

}  // namespace precast::worker
