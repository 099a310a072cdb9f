// A bundle is the folder that takes candidates to a machine with a GPU. It holds the plan, the
// binaries and samples of the inputs. Only the release that wrote it can read it.
#pragma once

#include "build/session.hpp"
#include "manifest/entry_points.hpp"

namespace precast::tune {

// The named entry points, or all that have examples if none is named, with TileLang's signatures
// filled in. The others are removed from the project, and the result points into it. Throws Error.
std::vector<manifest::EntryPoint> entries_with_examples(build::Project& project,
                                                        const Strings& names,
                                                        build::Session& session);

// Compiles every candidate for the project's targets. Returns the number of binaries. Throws Error.
size_t write_bundle(build::Project project, const Strings& entry_points, const fs::path& folder,
                    const build::SessionOptions& options, Console& console);

}  // namespace precast::tune
