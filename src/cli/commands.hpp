// One function for each subcommand. How options are spelled is in options.hpp.
//
// Data goes to standard output, and everything else to the console. A failure is an Error.
#pragma once

#include <string>
#include <vector>

#include "build/build.hpp"
#include "build/discovery.hpp"
#include "check/project_test.hpp"
#include "check/solution.hpp"
#include "compat/compile.hpp"
#include "generate/options.hpp"
#include "tune/benchmark.hpp"
#include "tune/tuning_run.hpp"

namespace precast::cli {

struct Context {
  Console* console;
  fs::path directory = ".";
  bool wants_json = false;
  Strings targets{};
  build::SessionOptions session{};
  bool wants_all = false;
  fs::path junit{};

  // The manifests to work on, or their folders.
  [[nodiscard]] std::vector<fs::path> places() const {
    return wants_all ? build::find_manifests(directory) : std::vector{directory};
  }
};

struct TuneOptions {
  Strings entry_points{};
  fs::path prepare{};  // with either folder, only that half is done
  fs::path measure{};
  tune::TimingOptions timing{};
};

void run_init(const Context& context, const fs::path& folder, const std::string& model);
ExitStatus run_doctor(const Context& context);
ExitStatus run_build(const Context& context, const build::BuildOptions& options);
ExitStatus run_check(const Context& context, bool checks_packages);
ExitStatus run_lint(const Context& context, const Strings& files, const std::string& target);
ExitStatus run_generate(const Context& context, const std::vector<fs::path>& tasks,
                        const fs::path& out, const generate::Options& options);
ExitStatus run_test(const Context& context, const check::TestOptions& options, bool is_strict);
ExitStatus run_verify(const Context& context, const check::VerifyOptions& options);
ExitStatus run_tune(const Context& context, const TuneOptions& options);
ExitStatus run_bench(const Context& context, const tune::BenchOptions& options,
                     const fs::path& page);
void run_vendor(const Context& context, const fs::path& declarations);
void run_inspect(const Context& context, bool wants_name_only);
void run_explain(const Context& context, const std::string& symbol, const Strings& assignments);
void run_compile(const Context& context, compat::CompileOptions options);
void run_link(const Context& context, const std::vector<fs::path>& headers, const fs::path& out);

}  // namespace precast::cli
