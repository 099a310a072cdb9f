#include <dlfcn.h>
#include <fmt/format.h>

#include "base/installation.hpp"
#include "base/process.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "toolchain/nvcc.hpp"
#include "toolchain/toolchain.hpp"
#include "worker/interpreter.hpp"

namespace precast::cli {
namespace {

struct Finding {
  std::string name;
  bool is_required;
  bool is_present;
  std::string detail;
  std::string hint{};
};

template <typename Probe>
Finding probe(const std::string& name, bool is_required, const Probe& describe) {
  try {
    return {name, is_required, true, describe()};
  } catch (const Error& error) {
    return {name, is_required, false, error.what(), error.diagnostics().front().hint};
  }
}

void add_python_findings(std::vector<Finding>& findings) {
  messages::worker::Installation found{};
  findings.push_back(probe("python", true, [&] {
    found = worker::ask_interpreter(worker::make_request(messages::worker::Doctor{}))
                .result<messages::worker::Installation>();
    return fmt::format("{} ({})", found.python, worker::find_python().string());
  }));
  for (const auto& [name, is_required, is_present, detail, hint] : found.packages)
    findings.push_back({name, is_required, is_present, detail, hint});
}

std::string describe_cache() {
  const fs::path folder = cache::default_folder();
  cache::Store store(folder);
  store.put(cache::make_key("doctor", {}), cache::stat_signature(tool_path()));
  if (!store.write_error().empty()) {
    throw machine_lacks(store.write_error(),
                        "set PRECAST_CACHE_DIR to a folder that can be written");
  }
  return folder;
}

std::string describe_driver() {
  for (const char* name :
       {"libcuda.so.1", "libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6"}) {
    if (dlopen(name, RTLD_LAZY | RTLD_LOCAL) != nullptr) return name;
  }
  throw machine_lacks("none found",
                      "building needs no GPU; running needs the driver of CUDA 12 or ROCm 6");
}

std::vector<Finding> examine_machine() {
  std::vector<Finding> findings{probe("precast", true, [] {
    for (const char* part : {"python", "runtime", "starter", "vendored"}) resource_folder(part);
    return fmt::format("{} ({})", tool_version(), tool_path().string());
  })};
  add_python_findings(findings);
  findings.push_back(probe("compiler", true, [] { return Toolchain().preflight().version; }));
  findings.push_back(probe("nvcc", false, [] {
    const fs::path nvcc = find_nvcc();
    return fmt::format("{} ({})", nvcc_release(nvcc), nvcc.string());
  }));
  findings.push_back(probe("cmake", false, [] {
    if (const auto cmake = find_program("cmake")) return cmake->string();
    throw machine_lacks("not in PATH", "only precast_add_library needs it: apt install cmake");
  }));
  findings.push_back(probe("cache", false, describe_cache));
  findings.push_back(probe("GPU driver", false, describe_driver));
  return findings;
}

}  // namespace

ExitStatus run_doctor(const Context& context) {
  bool can_build = true;
  Json checks = Json::array();
  std::vector<Strings> rows;
  for (const Finding& finding : examine_machine()) {
    can_build &= finding.is_present || !finding.is_required;
    checks.push_back({{"name", finding.name},
                      {"is_required", finding.is_required},
                      {"is_present", finding.is_present},
                      {"detail", finding.detail},
                      {"hint", finding.hint}});
    const std::string absence = finding.is_required ? "MISSING" : "absent";
    rows.push_back({finding.is_present ? "ok" : absence, finding.name, finding.detail});
    if (!finding.hint.empty()) rows.push_back({"", "", "hint: " + finding.hint});
  }
  if (context.wants_json) {
    print_json({{"ok", can_build}, {"checks", checks}});
  } else {
    print_table(rows, 0);
  }
  return can_build ? ExitStatus::success : ExitStatus::machine_lacks;
}

}  // namespace precast::cli
