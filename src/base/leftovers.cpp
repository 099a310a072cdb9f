#include "base/leftovers.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <random>
#include <set>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"

namespace precast {
namespace {

// Each message is `+` or `-`, and then a group's number or a folder's absolute path.
[[noreturn]] void serve_as_janitor(int channel) {
  detach_keeping(channel);
  prctl(PR_SET_NAME, "precast-janitor");
  std::set<std::string> charges;
  std::array<char, PATH_MAX + 1> message{};
  for (ssize_t size = 0; (size = recv(channel, message.data(), message.size(), 0)) != 0;) {
    if (size < 0 && errno != EINTR) break;
    if (size < 0) continue;
    const std::string charge(&message[1], static_cast<size_t>(size) - 1);
    charges.erase(charge);
    if (message[0] == '+') charges.insert(charge);
  }
  for (const std::string& charge : charges) {
    if (!charge.starts_with('/')) kill(-std::stoi(charge), SIGKILL);
  }
  for (const std::string& charge : charges) {
    // A compiler that is dying may still create a file.
    std::error_code error;
    for (int tries = 0; charge.starts_with('/') && tries < 20; ++tries) {
      fs::remove_all(charge, error);
      if (!error) break;
      usleep(50'000);
    }
  }
  _exit(0);
}

class Janitor {
 public:
  Janitor() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
    channel_ = FileDescriptor(ends[0]);
    const FileDescriptor theirs(ends[1]);
    id_ = fork();
    if (id_ == 0) serve_as_janitor(theirs.get());
  }
  Janitor(const Janitor&) = delete;
  Janitor& operator=(const Janitor&) = delete;
  ~Janitor() {
    shutdown(channel_.get(), SHUT_WR);
    if (id_ > 0) waitpid(id_, nullptr, 0);
  }

  void tell(const std::string& message) const {
    while (send(channel_.get(), message.data(), message.size(), MSG_NOSIGNAL) < 0 &&
           errno == EINTR) {
    }
  }

 private:
  FileDescriptor channel_;
  pid_t id_ = -1;
};

const Janitor& janitor() {
  static const Janitor only;
  return only;
}

// Names the scope in which a process id is unique. Containers and machines may share a folder.
const std::string& id_space() {
  static const std::string name = [] {
    std::error_code ignored;
    return sha256(try_read_file("/proc/sys/kernel/random/boot_id").value_or("") +
                  fs::read_symlink("/proc/self/ns/pid", ignored).string())
        .substr(0, 8);
  }();
  return name;
}

bool is_abandoned(const fs::path& path, std::string_view tag) {
  constexpr time_t seconds_for_strangers = time_t{24} * 60 * 60;
  const Strings parts = split(tag, '-');
  struct stat status{};
  if (parts.size() != 3 || parts[0].size() != 8 || parts[2].size() != 12 ||
      tag.find_first_not_of("0123456789abcdef-") != std::string_view::npos ||
      lstat(path.c_str(), &status) != 0 || status.st_uid != geteuid()) {
    return false;
  }
  if (parts[0] != id_space()) return time(nullptr) - status.st_mtime > seconds_for_strangers;
  const auto owner = static_cast<pid_t>(std::strtol(parts[1].c_str(), nullptr, 10));
  return kill(owner, 0) != 0 && errno == ESRCH;
}

}  // namespace

void start_janitor() { (void)janitor(); }
void entrust_to_janitor(pid_t group) { janitor().tell("+" + std::to_string(group)); }
void take_back_from_janitor(pid_t group) { janitor().tell("-" + std::to_string(group)); }
void entrust_to_janitor(const fs::path& folder) { janitor().tell("+" + folder.string()); }
void take_back_from_janitor(const fs::path& folder) { janitor().tell("-" + folder.string()); }

void clear_leftovers(const fs::path& folder, std::string_view prefix) {
  std::error_code ignored;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, ignored), end; entry != end;
       entry.increment(ignored)) {
    const std::string name = entry->path().filename();
    if (name.starts_with(prefix) && is_abandoned(entry->path(), name.substr(prefix.size())))
      fs::remove_all(entry->path(), ignored);
  }
}

fs::path claim_temporary_name(const fs::path& folder, std::string_view prefix) {
  static std::set<fs::path> cleared;
  static std::mt19937_64 numbers(std::random_device{}());
  if (cleared.insert(folder / prefix).second) clear_leftovers(folder, prefix);
  return folder / fmt::format("{}{}-{}-{:012x}", prefix, id_space(), getpid(), numbers() >> 16U);
}

void detach_keeping(int descriptor) {
  setsid();
  std::error_code ignored;
  fs::current_path("/", ignored);
  std::vector<int> others;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd", ignored))
    others.push_back(std::stoi(entry.path().filename()));
  std::erase(others, descriptor);
  for (const int other : others) close(other);
  for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; ++standard) {
    if (standard != descriptor) open("/dev/null", O_RDWR);
  }
}

}  // namespace precast
