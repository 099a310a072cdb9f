#include "compat/link.hpp"

#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace precast::cli {

void run_link(const Context& context, const std::vector<fs::path>& headers, const fs::path& out) {
  const Strings files = compat::link_specializations(headers, out);
  if (context.wants_json) print_json({{"ok", true}, {"files", files}});
}

}  // namespace precast::cli
