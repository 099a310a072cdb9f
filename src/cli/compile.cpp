#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace precast::cli {

void run_compile(const Context& context, compat::CompileOptions options) {
  options.targets = context.targets;
  const Strings files = compat::compile_specialization(options, context.session, *context.console);
  if (context.wants_json) print_json({{"ok", true}, {"files", files}});
}

}  // namespace precast::cli
