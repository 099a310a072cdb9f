// The folder in which candidates travel to a GPU: a plan, their binaries, and samples of the
// inputs. It is for the release that wrote it, and is not kept.
#pragma once

#include "build/session.hpp"
#include "manifest/entry_points.hpp"

namespace precast::tune {

constexpr std::string_view plan_name = "plan.json";

// Those that are named, or else all that have examples, with TileLang's signatures filled in. They
// point into the project, which is changed to that end. Throws Error.
std::vector<manifest::EntryPoint> entries_with_examples(build::Project& project,
                                                        const Strings& names,
                                                        build::Session& session);

// Compiles every candidate for the project's targets. Returns how many there are. Throws Error.
size_t write_bundle(build::Project project, const Strings& entry_points, const fs::path& folder,
                    const build::SessionOptions& options, Console& console);

}  // namespace precast::tune
