#include "build/check.hpp"

#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace precast::cli {

ExitStatus run_check(const Context& context, bool checks_packages) {
  build::Outcomes outcomes;
  for (const fs::path& place : context.places())
    build::check_project(place, checks_packages, outcomes);
  return conclude(context, "check", outcomes, Json::object(), true);
}

}  // namespace precast::cli
