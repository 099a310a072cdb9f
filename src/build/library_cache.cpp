#include "build/library_cache.hpp"

#include <unistd.h>

#include "base/hash.hpp"
#include "base/installation.hpp"
#include "base/process.hpp"

namespace precast::build {
namespace {

// The key leads to the list of files, and each file has an entry of its own.
template <typename Put>
void store_files(const std::string& key, const emit::FileSet& binaries, const Put& put) {
  for (const auto& [path, bytes] : binaries) put(sha256(key + path), bytes);
  put(key, to_text(map_to_strings(binaries, [](const auto& file) { return file.first; })));
}

template <typename Get>
std::optional<emit::FileSet> load_files(const std::string& key, const Get& get) {
  const std::optional<std::string> list = get(key);
  const auto paths = list ? messages::try_decode<Strings>(parse_or_discard(*list)) : std::nullopt;
  if (!paths || paths->empty()) return std::nullopt;
  emit::FileSet binaries;
  for (const std::string& path : *paths) {
    if (!stays_inside(path) || !(path.starts_with("lib/") || path.starts_with("python/")))
      return std::nullopt;
    std::optional<std::string> bytes = get(sha256(key + path));
    if (!bytes) return std::nullopt;
    binaries[path] = std::move(*bytes);
  }
  return binaries;
}

}  // namespace

HostCompiler describe_compiler(Toolchain& toolchain, cache::Store& store) {
  const std::string key = cache::make_key("host compiler", toolchain.identity());
  const std::optional<HostCompiler> known = store.get_message<HostCompiler>(key);
  if (known && known->signatures == map_to_strings(known->programs, cache::stat_signature)) {
    toolchain.assume(
        {static_cast<Compiler::Family>(known->family), known->is_for_windows, known->version});
    return *known;
  }
  const Compiler& compiler = toolchain.preflight();
  const Strings programs = toolchain.inner_programs();
  HostCompiler described{static_cast<int64_t>(compiler.family), compiler.is_for_windows,
                         compiler.version, programs,
                         map_to_strings(programs, cache::stat_signature)};
  store.put(key, to_text(messages::encode(described)));
  return described;
}

LibraryCache::LibraryCache(Session& session, const Toolchain& toolchain,
                           const HostCompiler& compiler, const LibrarySources& sources,
                           cache::Server* server)
    : session_(session),
      toolchain_(toolchain),
      compiler_(compiler),
      // Code for this very processor is of no use to others.
      server_(to_text(toolchain.configuration()).find("=native") == std::string::npos ? server
                                                                                      : nullptr),
      sources_digest_(digest_of(sources)),
      key_(cache::make_key("library", {toolchain.identity(), messages::encode(compiler),
                                       sources_digest_, cache::stat_signature(tool_path())})) {}

// By the programs' content, since their times and inodes are this machine's.
std::string LibraryCache::shared_key() {
  const Tools& tools = toolchain_.tools();
  const Strings programs = concatenate({tools.compiler,
                                        tools.archiver,
                                        compiler_.programs,
                                        {"as", "ld", "ld." + tools.linker, tool_path()}});
  const Strings digests = map_to_strings(programs, [&](const std::string& program) {
    return session_.fingerprints().of(find_program(program).value_or("")).digest;
  });
  std::array<char, 64> libc{};
  confstr(_CS_GNU_LIBC_VERSION, libc.data(), libc.size());
  return cache::make_key("shared library", {toolchain_.configuration(), compiler_.version, digests,
                                            std::string(libc.data()), sources_digest_});
}

std::optional<emit::FileSet> LibraryCache::find() {
  cache::Store& store = session_.store();
  std::optional<emit::FileSet> binaries =
      load_files(key_, [&](const std::string& key) { return store.get(key); });
  if (binaries || server_ == nullptr) return binaries;
  binaries = load_files(shared_key(), [&](const std::string& key) {
    std::optional<std::string> found;
    server_->get({key}, [&](size_t /*index*/, std::string bytes) { found = std::move(bytes); });
    return found;
  });
  if (binaries) keep(*binaries);
  return binaries;
}

void LibraryCache::keep(const emit::FileSet& binaries) {
  store_files(key_, binaries,
              [&](const auto& key, const auto& bytes) { session_.store().put(key, bytes); });
}

void LibraryCache::add(const emit::FileSet& binaries) {
  keep(binaries);
  if (server_ == nullptr || !server_->is_writable()) return;
  store_files(shared_key(), binaries,
              [&](const auto& key, const auto& bytes) { server_->put({{key, bytes}}); });
}

}  // namespace precast::build
