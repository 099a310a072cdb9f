// Chooses the host's compiler, linker and archiver, and runs them.
#pragma once

#include <optional>

#include "base/json.hpp"
#include "cache/store.hpp"
#include "toolchain/plan.hpp"

namespace precast {

struct ToolchainOptions {
  std::string name{};  // empty for PRECAST_TOOLCHAIN's
  bool is_debug = false;
  bool has_coverage = false;
};

enum class Host { linux_like, windows };

class Toolchain {
 public:
  // With no name, from CXX and AR, or else `c++` and `ar`. It runs nothing. Throws Error for a name
  // that is unknown, or is for another host.
  explicit Toolchain(const ToolchainOptions& options = {}, Host host = Host::linux_like);

  [[nodiscard]] const Tools& tools() const { return tools_; }
  // The choice and its flags, which tell one configuration from another.
  [[nodiscard]] Json configuration() const;
  // Changes when any of the programs does. It is known without running one.
  [[nodiscard]] Json identity() const;
  // For a back end's script: CC, CXX and AR if a toolchain was named.
  [[nodiscard]] std::map<std::string, std::string> environment() const;

  // Asks the compiler what it is, once. Throws Error, which names the fix, if a program is missing.
  const Compiler& preflight();
  // Skips `preflight`, and uses what an earlier run found for the same `identity`.
  void assume(Compiler compiler) { compiler_ = std::move(compiler); }
  // The programs that the compiler runs. An upgrade may change them and not the compiler itself.
  Strings inner_programs();

  // Returns the libraries and what bindings need, by their paths in the output folder. Their bytes
  // depend on no folder or time. The host code is kept in `store`, under `context` and its source.
  emit::FileSet compile(LibrarySources sources, cache::Store& store, const Json& context);
  // The same, in a folder that keeps the sources and the intermediate files.
  emit::FileSet compile_in(const fs::path& folder, const LibrarySources& sources);

 private:
  void require(const std::string& program, std::string_view role, std::string_view package) const;

  std::string name_;
  Tools tools_;
  std::optional<Compiler> compiler_;
};

}  // namespace precast
