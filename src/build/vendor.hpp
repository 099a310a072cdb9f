// `precast vendor`, and the check of a vendored tree against its project.
#pragma once

#include "build/session.hpp"
#include "emit/c/source.hpp"
#include "lock/lock.hpp"

namespace precast::build {

struct VendoredTree {
  lock::Lock lock;  // whose artifacts are yet to be listed
  emit::FileSet files;
  Strings banner;  // that it is generated, from what, and how to do so again
};

struct VendorReport {
  size_t files = 0;
  size_t written = 0;
  size_t removed = 0;
};

// Throws Error unless `root`'s vendor/ and lock are absent, or are Precast's for this manifest.
// The name is empty for kernels that CMake declares.
void check_may_vendor(const fs::path& root, const std::string& manifest);

// Adds the CMake files that every tree has, and `entry` as the one to start from. Then replaces
// vendor/ in one step, and the lock right after. Files that stay the same keep their times.
VendorReport write_tree(const fs::path& root, VendoredTree tree, const std::string& entry);

VendorReport vendor_project(const Project& project, const SessionOptions& options,
                            Console& console);

// Whether the folder has a lock or a tree of Precast's.
bool is_vendored(const fs::path& root);

// Throws an Error that lists all drift. Installed packages are looked at only if asked for.
lock::Lock checked_lock(const fs::path& root, bool checks_packages);

}  // namespace precast::build
