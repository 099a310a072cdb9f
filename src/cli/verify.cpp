#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace precast::cli {

ExitStatus run_verify(const Context& context, const check::VerifyOptions& options) {
  const check::Verdict verdict = check::Verifier(options.device).verify(options);
  if (context.wants_json) {
    print_json(check::json_of(verdict));
  } else if (verdict.failures.empty()) {
    print_line("ok: " + check::summary_of(verdict));
  } else {
    for (const Diagnostic& diagnostic : check::diagnostics_of(verdict))
      context.console->report(diagnostic);
  }
  return check::status_of(verdict);
}

}  // namespace precast::cli
