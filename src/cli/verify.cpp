#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace precast::cli {

ExitStatus run_verify(const Context& context, const testing::VerifyOptions& options) {
  const Json verdict = testing::Verifier(options.device).verify(options);
  if (context.wants_json) {
    print_json(verdict);
  } else if (verdict.at("ok")) {
    const std::string speed =
        verdict.contains("speedup")
            ? fmt::format("; {:.2f}x the speed of eager PyTorch ({:.1f} us against {:.1f} us)",
                          verdict.value("speedup", 0.0), verdict.value("microseconds", 0.0),
                          verdict.value("eager_microseconds", 0.0))
            : ", by Triton's interpreter; the kernels were not compiled";
    print_line(fmt::format(
        "ok: {}, with {} launched in each, on {}{}", count_of(verdict.at("cases"), "case"),
        count_of(verdict.at("launches"), "kernel"), verdict.value("gpu", "the CPU"), speed));
  } else {
    for (const Diagnostic& diagnostic : testing::diagnostics_of(verdict))
      context.console->report(diagnostic);
  }
  if (verdict.at("ok")) return ExitStatus::success;
  const Json& first = verdict.at("failures").at(0);
  if (first.at("rule") == "task") return ExitStatus::wrong_input;
  return first.at("class") == "code" ? ExitStatus::failed : ExitStatus::machine_lacks;
}

}  // namespace precast::cli
