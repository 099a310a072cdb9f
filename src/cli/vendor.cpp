#include "build/vendor.hpp"

#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "compat/vendor.hpp"

namespace precast::cli {

void run_vendor(const Context& context, const fs::path& declarations) {
  const build::VendorReport report =
      declarations.empty() ? build::vendor_project(build::open_project(context.directory, {}),
                                                   context.session, *context.console)
                           : compat::vendor_declarations(context.directory, declarations,
                                                         context.session, *context.console);
  if (context.wants_json) {
    print_json({{"ok", true},
                {"files", report.files},
                {"written", report.written},
                {"removed", report.removed}});
  } else {
    context.console->say(fmt::format("vendored {} ({} written, {} removed)",
                                     count_of(report.files, "file"), report.written,
                                     report.removed));
  }
}

}  // namespace precast::cli
