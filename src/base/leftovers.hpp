// Cleans up after a killed tool, in two ways. A small process, the janitor, outlives the tool for a
// moment, ends its children and removes its folders. If the janitor was killed too, a later run
// removes each temporary file whose name shows that its owner is dead.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace precast {

// Call before forking, so that the forks share it.
void start_janitor();
void entrust_to_janitor(pid_t group);
void take_back_from_janitor(pid_t group);
void entrust_to_janitor(const std::filesystem::path& folder);
void take_back_from_janitor(const std::filesystem::path& folder);

// A new name that says which process owns it. The first call for a folder and prefix also removes
// what dead owners have left there.
std::filesystem::path claim_temporary_name(const std::filesystem::path& folder,
                                           std::string_view prefix);
void clear_leftovers(const std::filesystem::path& folder, std::string_view prefix);

// For a fork that is to outlive its parent. It leaves the terminal and the working folder, and
// closes all descriptors except this one.
void detach_keeping(int descriptor);

}  // namespace precast
