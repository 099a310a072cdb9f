#include "lock/lock.hpp"

#include <fmt/format.h>

#include <charconv>

#include "base/hash.hpp"

namespace precast::lock {
namespace {

constexpr int format_version = 2;

constexpr size_t largest_lock_mebibytes = 256;

// On Windows, a backslash separates folders.
bool fits_a_line(std::string_view path) {
  const auto is_control = [](char c) { return static_cast<unsigned char>(c) < ' ' || c == '\\'; };
  return std::none_of(path.begin(), path.end(), is_control) && path == trim(path);
}

std::string checked_path(const std::string& path) {
  if (!fits_a_line(path)) {
    throw failure(fmt::format("a lock cannot name the file `{}`", path),
                  "rename it, without control characters, backslashes or blanks at its ends");
  }
  return path;
}

void add_digests(std::string& text, std::string_view keyword, const Digests& digests) {
  for (const auto& [path, digest] : digests)
    text += fmt::format("{} {} {}\n", keyword, digest, checked_path(path));
}

class LockReader {
 public:
  explicit LockReader(SourceFile file)
      : file_(std::make_shared<const SourceFile>(std::move(file))) {}

  Lock read() {
    for (const std::string& line : split(file_->text, '\n')) {
      ++line_number_;
      rest_ = line;
      if (line.starts_with("  ") && declaration_ != nullptr) {
        declaration_->lines.push_back(line.substr(2));
      } else if (!trim(line).empty() && !line.starts_with('#')) {
        read_fact();
      }
    }
    if (version_ == 0 || lock_.targets.empty() || lock_.artifacts.empty())
      throw damaged("it ends too soon");
    if (lock_.library.empty() != lock_.manifest.empty())
      throw damaged("it has only one of `library` and `manifest`");
    return std::move(lock_);
  }

 private:
  [[nodiscard]] Error damaged(std::string_view why) const {
    return {
        ExitStatus::failed,
        {{fmt::format("the lock is damaged: {}", why), Location::at_line(file_, line_number_, 0),
          "restore it from version control, or write it anew with `precast vendor`"}}};
  }

  std::string take_word() {
    const size_t end = std::min(rest_.find(' '), rest_.size());
    std::string word(rest_.substr(0, end));
    rest_.remove_prefix(std::min(end + 1, rest_.size()));
    return word;
  }

  [[nodiscard]] std::string rest() const {
    if (rest_.empty()) throw damaged("this line is cut short");
    return std::string(rest_);
  }

  // Only a source may lie outside its folder, as one on the manifest's `path` can.
  [[nodiscard]] std::string path(bool may_climb) const {
    std::string path = rest();
    if (!fits_a_line(path))
      throw damaged("this path has a control character, a backslash or a blank at its end");
    if (may_climb ? path.starts_with('/') : !stays_inside(path))
      throw damaged("this path leads outside its folder");
    return path;
  }

  std::string take_digest() {
    std::string digest = take_word();
    if (digest.size() != 64 || digest.find_first_not_of("0123456789abcdef") != std::string::npos) {
      throw damaged("this is no SHA-256");
    }
    return digest;
  }

  void read_file_digest(Digests& digests, bool may_climb) {
    std::string digest = take_digest();
    digests[path(may_climb)] = std::move(digest);
  }

  void read_version(const std::string& keyword) {
    int version = 0;
    const bool is_number = std::from_chars(rest_.begin(), rest_.end(), version).ptr == rest_.end();
    if (keyword != "version" || !is_number || version < 1)
      throw damaged("it does not start with its version");
    if (version > format_version) {
      throw Error(ExitStatus::machine_lacks,
                  {{fmt::format("the lock has version {}, and this Precast reads up to {}", version,
                                format_version),
                    Location::at_line(file_, line_number_, 0), "install a newer Precast"}});
    }
    version_ = version;
  }

  // Returns false for any other keyword.
  bool read_lookup(const std::string& keyword) {
    if (keyword == "listing") {
      read_file_digest(lock_.listings, true);
    } else if (keyword == "link") {
      std::string target = rest_.starts_with("none ") ? take_word() : take_digest();
      lock_.links[path(true)] = std::move(target);
    } else if (keyword == "present") {
      std::string state = take_word();
      const bool is_size =
          !state.empty() && state.find_first_not_of("0123456789") == std::string::npos;
      if (!is_size && state != "file" && state != "folder")
        throw damaged("this is not `file`, `folder` or a size");
      lock_.present[path(true)] = std::move(state);
    } else {
      return false;
    }
    return true;
  }

  void read_fact() {
    const std::string keyword = take_word();
    declaration_ = nullptr;
    if (version_ == 0) return read_version(keyword);
    if (version_ >= 2 && read_lookup(keyword)) return;
    if (keyword == "artifact") return read_file_digest(lock_.artifacts, false);
    if (keyword == "source") return read_file_digest(lock_.sources, true);
    if (keyword == "package-source" && package_ != nullptr)
      return read_file_digest(package_->sources, false);
    // These two name folders of the tree.
    if ((keyword == "target" || keyword == "library") && !is_identifier(rest()))
      throw damaged("this is no name for a " + keyword);
    if (keyword == "target") return lock_.targets.push_back(rest());
    if (keyword == "library") {
      lock_.library = rest();
    } else if (keyword == "manifest") {
      lock_.manifest = path(false);
    } else if (keyword == "generator") {
      lock_.generators.insert(rest());
    } else if (keyword == "line-info") {
      lock_.has_line_info = rest() == "on";
    } else if (keyword == "absent") {
      lock_.absent.insert(path(true));
    } else if (keyword == "declaration") {
      std::string digest = take_digest();
      declaration_ = &(lock_.declarations[rest()] = {std::move(digest), {}});
    } else if (keyword == "package") {
      package_ = &lock_.packages[take_word()];
      package_->version = rest();
    } else {
      throw damaged("this line means nothing");
    }
  }

  std::shared_ptr<const SourceFile> file_;
  size_t line_number_ = 0;
  std::string_view rest_;
  int version_ = 0;
  Lock lock_;
  Declaration* declaration_ = nullptr;
  Package* package_ = nullptr;
};

}  // namespace

std::string lock_text(const Lock& lock, const Strings& banner) {
  std::string text;
  for (const std::string& line : banner) text += line.empty() ? "#\n" : "# " + line + "\n";
  const bool has_lookups = !lock.present.empty() || !lock.listings.empty() || !lock.links.empty();
  text += fmt::format("version {}\n", has_lookups ? format_version : 1);
  if (!lock.manifest.empty())
    text += fmt::format("library {}\nmanifest {}\n", lock.library, checked_path(lock.manifest));
  for (const std::string& generator : lock.generators) text += "generator " + generator + "\n";
  text += lock.has_line_info ? "line-info on\n" : "line-info off\n";
  for (const std::string& target : lock.targets) text += "target " + target + "\n";
  for (const auto& [name, declaration] : lock.declarations) {
    text += fmt::format("\ndeclaration {} {}\n", declaration.digest, name);
    for (const std::string& line : declaration.lines) text += "  " + line + "\n";
  }
  if (!lock.sources.empty() || !lock.absent.empty() || has_lookups) text += "\n";
  add_digests(text, "source", lock.sources);
  for (const std::string& path : lock.absent) text += "absent " + checked_path(path) + "\n";
  add_digests(text, "present", lock.present);
  add_digests(text, "listing", lock.listings);
  add_digests(text, "link", lock.links);
  for (const auto& [name, package] : lock.packages) {
    text += fmt::format("\npackage {} {}\n", name, package.version);
    add_digests(text, "package-source", package.sources);
  }
  // These are last, so that a lock that is cut short leaves one of them unlisted.
  text += "\n";
  add_digests(text, "artifact", lock.artifacts);
  return text;
}

Lock parse_lock(SourceFile file) {
  check_not_utf16(file, ExitStatus::failed);
  file.text = as_plain_text(std::move(file.text));
  return LockReader(std::move(file)).read();
}

std::optional<Lock> read_lock(const fs::path& folder) {
  const fs::path path = folder / lock_name;
  if (std::error_code ignored; !fs::exists(path, ignored)) return std::nullopt;
  if (fs::is_regular_file(path))
    check_file_size(display_path(path), fs::file_size(path), largest_lock_mebibytes,
                    ExitStatus::failed);
  return parse_lock({display_path(path), read_file(path)});
}

std::string digest_of(std::string_view bytes) {
  const bool is_as_it_is =
      bytes.find('\0') != std::string_view::npos || bytes.find('\r') == std::string_view::npos;
  return is_as_it_is ? sha256(bytes) : sha256(replace_all(std::string(bytes), "\r\n", "\n"));
}

std::string size_of(const fs::path& file) {
  constexpr uintmax_t largest_text_bytes = 1U << 20U;
  std::error_code error;
  const uintmax_t size = fs::file_size(file, error);
  if (error) return "";
  const std::optional<std::string> bytes =
      size <= largest_text_bytes ? try_read_file(file) : std::nullopt;
  const bool is_text = bytes && bytes->find('\0') == std::string::npos;
  return std::to_string(is_text ? replace_all(*bytes, "\r\n", "\n").size() : size);
}

}  // namespace precast::lock
