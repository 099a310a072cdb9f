// precast.lock: what a vendored tree was made from, and what it holds. It is one fact to a line, so
// that it diffs well and CMake can read it. docs/reference/vendored-tree.md has the format.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/strings.hpp"

namespace precast::lock {

constexpr std::string_view lock_name = "precast.lock";
constexpr std::string_view tree_name = "vendor";

constexpr std::string_view no_link = "none";

using Digests = std::map<std::string, std::string>;  // by path

struct Declaration {
  std::string digest;
  Strings lines;

  bool operator==(const Declaration&) const = default;
};

using Declarations = std::map<std::string, Declaration>;  // by table, such as "kernel.scale"

struct Package {
  std::string version;
  Digests sources;  // by their paths as they are imported

  bool operator==(const Package&) const = default;
};

struct Lock {
  std::string library{};   // these two are empty for kernels that CMake declares
  std::string manifest{};  // its file name
  std::set<std::string> generators{};
  bool has_line_info = false;
  Strings targets{};
  Declarations declarations{};
  Digests sources{};
  std::set<std::string> absent{};  // paths that were looked for and not found
  std::map<std::string, Package> packages{};
  Digests artifacts{};  // within the tree
  // Only version 2 has these.
  std::map<std::string, std::string> present{};  // `folder`, `file`, or a file's `size_of`
  Digests listings{};
  Digests links{};  // of their targets; `no_link` for a path that is not a link

  bool operator==(const Lock&) const = default;
};

// Uses the oldest format that can hold it. `banner` becomes its opening comment. Throws Error for a
// path that a line cannot hold.
std::string lock_text(const Lock& lock, const Strings& banner);

// Throws Error if it is damaged, or of a newer version.
Lock parse_lock(SourceFile file);
// Nothing if the folder has none.
std::optional<Lock> read_lock(const fs::path& folder);

// SHA-256, with CRLF read as LF unless there is a zero byte.
std::string digest_of(std::string_view bytes);

// A file's size, with CRLF counted as LF if it is text of at most 1 MiB. Empty if it is no file.
std::string size_of(const fs::path& file);

// The manifest's tables that a tree depends on. They are read as plain text, as CMake reads them.
Declarations declarations_in(std::string manifest_text);

}  // namespace precast::lock
