// Keeps compiled libraries in the local and shared caches. The key covers sources and toolchain.
#pragma once

#include "build/session.hpp"
#include "toolchain/toolchain.hpp"

namespace precast::build {

using messages::cache::HostCompiler;

class LibraryCache {
 public:
  // With no server, nothing is shared.
  LibraryCache(Session& session, const Toolchain& toolchain, const HostCompiler& compiler,
               const LibrarySources& sources, cache::Server* server);

  std::optional<emit::FileSet> find();
  void add(const emit::FileSet& binaries);

 private:
  std::string shared_key();
  void keep(const emit::FileSet& binaries);

  Session& session_;
  const Toolchain& toolchain_;
  const HostCompiler& compiler_;
  cache::Server* server_;
  std::string sources_digest_;
  std::string key_;
};

// The answer is cached until one of the compiler's programs changes, so a build from the cache does
// not start the compiler.
HostCompiler describe_compiler(Toolchain& toolchain, cache::Store& store);

}  // namespace precast::build
