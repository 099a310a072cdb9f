#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace precast::cli {

ExitStatus run_verify(const Context& context, const testing::VerifyOptions& options) {
  const Json verdict = testing::Verifier(options.device).verify(options);
  if (context.wants_json) {
    print_json(verdict);
  } else if (verdict.at("ok")) {
    print_line("ok: " + testing::summary_of(verdict));
  } else {
    for (const Diagnostic& diagnostic : testing::diagnostics_of(verdict))
      context.console->report(diagnostic);
  }
  return testing::status_of(verdict);
}

}  // namespace precast::cli
