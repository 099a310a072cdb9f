// Sources in installed packages. Only Python knows where those are, so these start a worker.
#pragma once

#include "lock/lock.hpp"
#include "messages/packages.hpp"

namespace precast::build {

using PackageFile = messages::packages::File;

// By absolute path, for those files that belong to a package. Throws Error.
std::map<std::string, PackageFile> identify_package_files(const Strings& paths);

// A line for each way that this Python's packages are not the lock's. Throws Error.
Strings find_package_drift(const lock::Lock& lock);

}  // namespace precast::build
