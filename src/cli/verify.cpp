#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace precast::cli {

ExitStatus run_verify(const Context& context, const check::VerifyOptions& options) {
  const Json verdict = check::Verifier(options.device).verify(options);
  if (context.wants_json) {
    print_json(verdict);
  } else if (verdict.at("ok")) {
    print_line("ok: " + check::summary_of(verdict));
  } else {
    for (const Diagnostic& diagnostic : check::diagnostics_of(verdict))
      context.console->report(diagnostic);
  }
  return check::status_of(verdict);
}

}  // namespace precast::cli
