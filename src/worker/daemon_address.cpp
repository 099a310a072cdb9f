#include "worker/daemon_address.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/hash.hpp"
#include "base/installation.hpp"
#include "base/strings.hpp"
#include "cache/fingerprints.hpp"
#include "worker/interpreter.hpp"

namespace precast::worker::daemon {
namespace {

fs::path socket_folder() {
  const std::string runtime = environment_variable("XDG_RUNTIME_DIR");
  std::error_code ignored;
  return (fs::is_directory(runtime, ignored) ? fs::absolute(runtime) : folder_for_temporaries()) /
         fmt::format("precast-daemon-{}", geteuid());
}

FileDescriptor open_private(const fs::path& folder) {
  FileDescriptor opened(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status{};
  if (fstat(opened.get(), &status) != 0 || status.st_uid != geteuid() ||
      (status.st_mode & 077U) != 0) {
    throw machine_lacks(fmt::format("{} is not a folder that only you can enter", folder.string()),
                        "the daemon's socket goes there: remove it, or set XDG_RUNTIME_DIR to a "
                        "folder of your own");
  }
  return opened;
}

FileDescriptor new_socket() {
  return FileDescriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

template <typename Call>
bool call_with(Call call, const FileDescriptor& socket, const fs::path& path) {
  sockaddr_un address{AF_UNIX, {}};
  path.native().copy(address.sun_path, sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

std::string identity_of(const fs::path& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return "";
  return fmt::format("{} {} {}", status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

}  // namespace

std::optional<Address> Address::open(bool creates_folder) {
  const fs::path folder = socket_folder();
  if (std::error_code ignored; !fs::exists(folder, ignored)) {
    if (!creates_folder) return std::nullopt;
    if (fs::is_symlink(folder, ignored)) fs::remove(folder, ignored);
    if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST)
      throw file_error("create", folder, errno);
  }
  const std::string owner =
      to_text({tool_version(), tool_path().parent_path().string(), python_or_empty()});
  return Address(folder / (sha256(owner).substr(0, 16) + ".socket"), open_private(folder));
}

void Address::reopen() {
  (void)folder_.release();
  folder_ = open_private(path_.parent_path());
}

fs::path Address::short_path() const {
  return fs::path("/proc/self/fd") / std::to_string(folder_.get()) / path_.filename();
}

std::optional<FileDescriptor> Address::connect_or_clear() const {
  FileDescriptor socket = new_socket();
  if (call_with(::connect, socket, short_path())) return socket;
  if (!contains(std::array{ECONNREFUSED, ENOENT, ENOTSOCK, ELOOP}, errno))
    throw file_error("connect to", path_, errno);
  unlink(short_path().c_str());
  return std::nullopt;
}

// The lock keeps a socket that is bound, and is about to listen, from being taken for dead.
std::optional<FileDescriptor> Address::connect() const {
  const FileDescriptor lock = lock_folder(short_path().parent_path());
  return connect_or_clear();
}

std::optional<FileDescriptor> Address::listen() {
  const FileDescriptor lock = lock_folder(short_path().parent_path());
  if (connect_or_clear()) return std::nullopt;
  FileDescriptor socket = new_socket();
  const mode_t mask = umask(0177);
  const bool is_bound = call_with(::bind, socket, short_path());
  umask(mask);
  if (!is_bound || ::listen(socket.get(), SOMAXCONN) != 0) throw file_error("create", path_, errno);
  identity_ = identity_of(short_path());
  return socket;
}

bool Address::is_ours() const { return identity_of(short_path()) == identity_; }

// No other daemon takes the name while this one still listens.
void Address::remove_if_ours() const {
  if (is_ours()) unlink(short_path().c_str());
}

std::optional<pid_t> trusted_peer(const FileDescriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid())
    return std::nullopt;
  return peer.pid;
}

const std::string& tool_signature() {
  static const std::string signature = cache::stat_signature(tool_path());
  return signature;
}

}  // namespace precast::worker::daemon
