#include "base/stage.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/error.hpp"
#include "base/signals.hpp"

namespace precast {
namespace {

fs::file_type type_of(const fs::path& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored).type();
}

bool is_there(const fs::path& path) { return type_of(path) != fs::file_type::not_found; }

bool move(const fs::path& from, const fs::path& to, unsigned flags = 0) {
  return renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), flags) == 0;
}

// False if the file system does not support the operation.
bool is_possible(bool has_worked, const fs::path& subject) {
  if (has_worked || contains(std::array{EINVAL, ENOSYS, EXDEV, EPERM, EOPNOTSUPP}, errno))
    return has_worked;
  throw file_error("write", subject, errno);
}

}  // namespace

Stage::Stage(fs::path root, fs::path place) : root_(std::move(root)), place_(std::move(place)) {
  settle();
  fs::remove_all(place_);
}

Stage::~Stage() {
  try {
    settle();
    fs::remove_all(place_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next run tries again
  }
}

void Stage::write(const std::string& name, std::string_view bytes) const {
  throw_if_interrupted();
  write_new_file(place_ / "new" / name, bytes, root_ / name);
}

bool Stage::write_or_keep(const std::string& name, std::string_view bytes) const {
  const fs::path old = root_ / name;
  const fs::path path = place_ / "new" / name;
  const bool is_same = type_of(old) == fs::file_type::regular && try_read_file(old) == bytes;
  create_folders(path.parent_path());
  if (!is_same || link(old.c_str(), path.c_str()) != 0) write(name, bytes);
  return !is_same;
}

fs::path Stage::link_text(const std::string& name) const {
  return (fs::weakly_canonical(place_) / "current" / name)
      .lexically_relative(fs::weakly_canonical((root_ / name).parent_path()));
}

bool Stage::redirect(const std::string& name) const {
  const fs::path path = root_ / name;
  const fs::path old = place_ / "old" / name;
  create_folders(old.parent_path());
  return is_possible(symlink(link_text(name).c_str(), old.c_str()) == 0 &&
                         move(old, path, is_there(path) ? RENAME_EXCHANGE : RENAME_NOREPLACE),
                     path);
}

void Stage::replace_directly(const std::string& name) const {
  const fs::path fresh = place_ / "new" / name;
  const fs::path path = root_ / name;
  const bool is_folder = type_of(fresh) == fs::file_type::directory;
  if (is_folder && move(fresh, path, RENAME_EXCHANGE)) return;
  if (is_folder && !move(path, place_ / "replaced")) fs::remove_all(path);
  if (!is_there(fresh)) {
    fs::remove(path);
  } else if (!move(fresh, path)) {
    if (is_folder || errno != EXDEV) throw file_error("replace", path, errno);
    write_file(path, read_file(fresh));
  }
}

void Stage::publish(const Strings& names) const {
  for (const std::string& name : names) {
    create_folders((root_ / name).parent_path());
    if (type_of(root_ / name) == fs::file_type::directory &&
        type_of(place_ / "new" / name) != fs::file_type::directory) {
      throw file_error("write", root_ / name, EISDIR);
    }
  }
  throw_if_interrupted();
  if (names.size() > 1) {
    write_new_file(place_ / "names", join(names, std::string(1, '\0')), root_);
    const fs::path current = place_ / "current";
    const fs::path next = place_ / "next";
    const bool has_switched =
        is_possible(symlink("old", current.c_str()) == 0 && symlink("new", next.c_str()) == 0,
                    root_) &&
        std::all_of(names.begin(), names.end(), [&](const auto& name) { return redirect(name); }) &&
        is_possible(move(next, current), root_);
    settle();
    if (has_switched) return;
  }
  for (const std::string& name : names) replace_directly(name);
}

void Stage::settle() const {
  for (const std::string& name : split(try_read_file(place_ / "names").value_or(""), '\0')) {
    const fs::path path = root_ / name;
    std::error_code ignored;
    if (!stays_inside(name) || fs::read_symlink(path, ignored) != link_text(name)) continue;
    const fs::path version = place_ / "current" / name;
    if (is_there(version) && (move(version, path) || move(version, path, RENAME_EXCHANGE)))
      continue;
    fs::remove(path);
    if (is_there(version)) fs::rename(version, path);
  }
  fs::remove(place_ / "names");
}

void settle_stage(const fs::path& root, const fs::path& place) {
  if (!is_there(place)) return;
  const FileDescriptor lock = lock_folder(place.parent_path());
  const Stage stage(root, place);
}

}  // namespace precast
