// A library that is preloaded into workers and nvcc. It logs what a process asks of the file system
// and of its environment, whichever language or function asks.
//
// A log entry is one letter, an absolute path or a variable's name, and a zero byte:
//
//   r  opened for reading           w  replaced, emptied or removed
//   g  opened to read and append    u  opened for writing, and not emptied
//   s  examined, as by stat         n  about to be created
//   a  looked for, and absent       m  about to be made a folder
//   d  listed                       l  asked whether it is a link
//   e  found to exist               p  resolved through every link on its way
//   v  a variable was read
//
// These functions may run before the C library is ready, inside malloc, or after vfork. So they
// allocate nothing, and make system calls directly where they can. That skips any library that is
// preloaded later, so this one must be last in LD_PRELOAD.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
// Defines the symbol `name` under another name in C, so that no header's declaration is in the way.
#define REPLACE(type, name, parameters)                    \
  EXPORTED type observed_##name parameters __asm__(#name); \
  type observed_##name parameters
// The C library's own function, as the variable `next`.
#define FIND_NEXT(name)                        \
  __typeof__(&observed_##name) next = NULL;    \
  void* const found = dlsym(RTLD_NEXT, #name); \
  memcpy((void*)&next, (const void*)&found, sizeof next)

static char log_path[PATH_MAX];
static __thread __attribute__((tls_model("initial-exec"))) int pauses;

EXPORTED void precast_observer_start(const char* path) {
  const size_t size = strlen(path) + 1;
  if (size <= sizeof log_path) memcpy(log_path, path, size);
}

// For this thread. A pause is 1, and its end is -1.
EXPORTED void precast_observer_pause(int change) { pauses += change; }

static bool is_on(void) { return log_path[0] != '\0' && pauses == 0; }

// The log is opened each time, since a program may close any descriptor. If an entry cannot be
// written, the log is removed, which tells its reader that it is not whole.
static void append(char event, const char* folder, size_t folder_size, const char* name) {
  const size_t name_size = strlen(name) + 1;
  const struct iovec parts[] = {
      {&event, 1}, {(void*)folder, folder_size}, {(void*)name, name_size}};
  const long log = syscall(SYS_openat, AT_FDCWD, log_path, O_WRONLY | O_APPEND | O_CLOEXEC, 0);
  if (log < 0 || syscall(SYS_writev, log, parts, 3) != (long)(1 + folder_size + name_size))
    syscall(SYS_unlinkat, AT_FDCWD, log_path, 0);
  if (log >= 0) syscall(SYS_close, log);
}

// Returns the length of the path, which is not terminated. `text` has PATH_MAX bytes.
static long path_of_folder(int folder, char* text) {
  if (folder == AT_FDCWD) return syscall(SYS_getcwd, text, PATH_MAX) - 1;
  char link[32] = "/proc/self/fd/";
  size_t end = strlen(link);
  for (int rest = folder; rest >= 10; rest /= 10) ++end;
  for (int rest = folder; link[end] == '\0'; rest /= 10) link[end--] = (char)('0' + rest % 10);
  return syscall(SYS_readlinkat, AT_FDCWD, link, text, PATH_MAX - 1);
}

static void note(char event, int folder, const char* path) {
  if (!is_on() || path == NULL || path[0] == '\0') return;
  const int saved = errno;
  char text[PATH_MAX];
  if (path[0] == '/') {
    append(event, "", 0, path);
  } else {
    const long size = path_of_folder(folder, text);
    if (size > 0 && text[0] == '/') {
      text[size] = '/';
      append(event, text, (size_t)size + 1, path);
    }
  }
  errno = saved;
}

static bool exists(int folder, const char* path) {
  const int saved = errno;
  struct stat status;
  const bool is_there = syscall(SYS_newfstatat, folder, path, &status, 0) == 0;
  errno = saved;
  return is_there;
}

// A call can also fail for something that is there, such as a folder in place of a file.
static void note_outcome(bool has_worked, char event, int folder, const char* path) {
  if (!is_on()) return;
  if (has_worked) {
    note(event, folder, path);
  } else {
    note(exists(folder, path) ? 's' : 'a', folder, path);
  }
}

static void note_if_new(int folder, const char* path) {
  if (is_on() && !exists(folder, path)) note('n', folder, path);
}

static void note_open(bool has_worked, int folder, const char* path, int flags) {
  const int mode = flags & O_ACCMODE;
  if ((flags & O_TMPFILE) == O_TMPFILE) return;
  if (flags & O_NOFOLLOW) note('l', folder, path);
  if (!has_worked || (flags & O_PATH)) {
    note_outcome(false, 's', folder, path);
    if (has_worked) note('p', folder, path);
  } else if ((flags & O_TRUNC) || ((flags & O_CREAT) && (flags & O_EXCL))) {
    note('w', folder, path);
  } else {
    if (mode != O_WRONLY) note((flags & O_APPEND) ? 'g' : 'r', folder, path);
    if (mode != O_RDONLY) note('u', folder, path);
  }
}

static int open_at(int folder, const char* path, int flags, mode_t mode) {
  if (flags & O_CREAT) note_if_new(folder, path);
  const int file = (int)syscall(SYS_openat, folder, path, flags, mode);
  note_open(file >= 0, folder, path, flags);
  return file;
}

#define OPEN_WITH_MODE(folder)                                                 \
  va_list rest;                                                                \
  va_start(rest, flags);                                                       \
  const bool has_mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE; \
  const mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;                     \
  va_end(rest);                                                                \
  return open_at(folder, path, flags, mode)

static int flags_of(const char* mode) {
  int flags = mode[0] == 'r' ? O_RDONLY : O_WRONLY;
  if (strchr(mode, '+') != NULL) flags = O_RDWR;
  if (mode[0] == 'w') flags |= O_CREAT | O_TRUNC;
  if (mode[0] == 'a') flags |= O_CREAT | O_APPEND;
  return flags;
}

#define OPEN_STREAM(name, ...)                               \
  FIND_NEXT(name);                                           \
  if (mode[0] != 'r') note_if_new(AT_FDCWD, path);           \
  void* stream = next(__VA_ARGS__);                          \
  note_open(stream != NULL, AT_FDCWD, path, flags_of(mode)); \
  return stream

static int examined(long result, int folder, const char* path, int flags) {
  const bool is_of_link = (flags & AT_SYMLINK_NOFOLLOW) != 0;
  if (is_of_link) note('l', folder, path);
  note_outcome(result == 0 && !is_of_link, 's', folder, path);
  return (int)result;
}

static int stat_at(int folder, const char* path, void* status, int flags) {
  return examined(syscall(SYS_newfstatat, folder, path, status, flags), folder, path, flags);
}

// Each of these also has a name that ends in 64. Those with an `x` are what programs call that were
// built for glibc before 2.33, and those that end in 2 are for _FORTIFY_SOURCE.
#define REPLACE_FAMILY(suffix)                                                                 \
  REPLACE(int, open##suffix, (const char* path, int flags, ...)) { OPEN_WITH_MODE(AT_FDCWD); } \
  REPLACE(int, openat##suffix, (int folder, const char* path, int flags, ...)) {               \
    OPEN_WITH_MODE(folder);                                                                    \
  }                                                                                            \
  REPLACE(int, __open##suffix##_2, (const char* path, int flags)) {                            \
    return open_at(AT_FDCWD, path, flags, 0);                                                  \
  }                                                                                            \
  REPLACE(int, __openat##suffix##_2, (int folder, const char* path, int flags)) {              \
    return open_at(folder, path, flags, 0);                                                    \
  }                                                                                            \
  REPLACE(int, creat##suffix, (const char* path, mode_t mode)) {                               \
    return open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, mode);                        \
  }                                                                                            \
  REPLACE(void*, fopen##suffix, (const char* path, const char* mode)) {                        \
    OPEN_STREAM(fopen##suffix, path, mode);                                                    \
  }                                                                                            \
  REPLACE(void*, freopen##suffix, (const char* path, const char* mode, void* old)) {           \
    OPEN_STREAM(freopen##suffix, path, mode, old);                                             \
  }                                                                                            \
  REPLACE(int, stat##suffix, (const char* path, void* status)) {                               \
    return stat_at(AT_FDCWD, path, status, 0);                                                 \
  }                                                                                            \
  REPLACE(int, lstat##suffix, (const char* path, void* status)) {                              \
    return stat_at(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);                               \
  }                                                                                            \
  REPLACE(int, fstatat##suffix, (int folder, const char* path, void* status, int flags)) {     \
    return stat_at(folder, path, status, flags);                                               \
  }                                                                                            \
  REPLACE(int, __xstat##suffix, (int version, const char* path, void* status)) {               \
    (void)version;                                                                             \
    return stat_at(AT_FDCWD, path, status, 0);                                                 \
  }                                                                                            \
  REPLACE(int, __lxstat##suffix, (int version, const char* path, void* status)) {              \
    (void)version;                                                                             \
    return stat_at(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);                               \
  }                                                                                            \
  REPLACE(int, __fxstatat##suffix,                                                             \
          (int version, int folder, const char* path, void* status, int flags)) {              \
    (void)version;                                                                             \
    return stat_at(folder, path, status, flags);                                               \
  }                                                                                            \
  REPLACE(int, scandir##suffix, (const char* path, void* names, void* filter, void* order)) {  \
    FIND_NEXT(scandir##suffix);                                                                \
    const int count = next(path, names, filter, order);                                        \
    note_outcome(count >= 0, 'd', AT_FDCWD, path);                                             \
    return count;                                                                              \
  }

REPLACE_FAMILY()
REPLACE_FAMILY(64)

REPLACE(int, statx, (int folder, const char* path, int flags, unsigned mask, void* status)) {
  return examined(syscall(SYS_statx, folder, path, flags, mask, status), folder, path, flags);
}

REPLACE(int, access, (const char* path, int mode)) {
  const int result = (int)syscall(SYS_faccessat, AT_FDCWD, path, mode);
  note_outcome(result == 0, mode == F_OK ? 'e' : 's', AT_FDCWD, path);
  return result;
}

REPLACE(int, faccessat, (int folder, const char* path, int mode, int flags)) {
  FIND_NEXT(faccessat);
  return examined(next(folder, path, mode, flags), folder, path, flags);
}

REPLACE(int, eaccess, (const char* path, int mode)) {
  return observed_faccessat(AT_FDCWD, path, mode, AT_EACCESS);
}

REPLACE(int, euidaccess, (const char* path, int mode)) { return observed_eaccess(path, mode); }

REPLACE(void*, opendir, (const char* path)) {
  FIND_NEXT(opendir);
  void* listing = next(path);
  note_outcome(listing != NULL, 'd', AT_FDCWD, path);
  return listing;
}

REPLACE(void*, fdopendir, (int folder)) {
  FIND_NEXT(fdopendir);
  void* listing = next(folder);
  if (listing != NULL) note('d', folder, ".");
  return listing;
}

REPLACE(ssize_t, readlinkat, (int folder, const char* path, char* text, size_t size)) {
  note('l', folder, path);
  return syscall(SYS_readlinkat, folder, path, text, size);
}

REPLACE(ssize_t, readlink, (const char* path, char* text, size_t size)) {
  return observed_readlinkat(AT_FDCWD, path, text, size);
}

static void note_resolution(const char* path) {
  note('p', AT_FDCWD, path);
  note_outcome(false, 's', AT_FDCWD, path);
}

REPLACE(char*, canonicalize_file_name, (const char* path)) {
  FIND_NEXT(canonicalize_file_name);
  note_resolution(path);
  return next(path);
}

REPLACE(char*, __realpath_chk, (const char* path, char* text, size_t size)) {
  FIND_NEXT(__realpath_chk);
  note_resolution(path);
  return next(path, text, size);
}

// dlsym may give the oldest version of realpath itself, which takes no null pointer.
REPLACE(char*, realpath, (const char* path, char* text)) {
  return observed___realpath_chk(path, text, PATH_MAX);
}

REPLACE(int, chdir, (const char* path)) {
  note_resolution(path);
  return (int)syscall(SYS_chdir, path);
}

REPLACE(int, mkdirat, (int folder, const char* path, mode_t mode)) {
  note_if_new(folder, path);
  note('m', folder, path);
  return (int)syscall(SYS_mkdirat, folder, path, mode);
}

REPLACE(int, mkdir, (const char* path, mode_t mode)) {
  return observed_mkdirat(AT_FDCWD, path, mode);
}

REPLACE(int, unlinkat, (int folder, const char* path, int flags)) {
  const int result = (int)syscall(SYS_unlinkat, folder, path, flags);
  if (result == 0) note('w', folder, path);
  return result;
}

REPLACE(int, unlink, (const char* path)) { return observed_unlinkat(AT_FDCWD, path, 0); }

REPLACE(int, renameat, (int from_folder, const char* from, int to_folder, const char* to)) {
  FIND_NEXT(renameat);
  note_if_new(to_folder, to);
  const int result = next(from_folder, from, to_folder, to);
  note_outcome(result == 0, 'r', from_folder, from);
  if (result == 0) note('w', to_folder, to);
  return result;
}

REPLACE(int, rename, (const char* from, const char* to)) {
  return observed_renameat(AT_FDCWD, from, AT_FDCWD, to);
}

// A program that does start notes itself.
REPLACE(int, execve, (const char* path, char* const* arguments, char* const* variables)) {
  return examined(syscall(SYS_execve, path, arguments, variables), AT_FDCWD, path, 0);
}

REPLACE(int, execv, (const char* path, char* const* arguments)) {
  return observed_execve(path, arguments, environ);
}

static char* value_of(const char* name) {
  const size_t size = strlen(name);
  for (char** entry = environ; entry != NULL && *entry != NULL; ++entry) {
    if (strncmp(*entry, name, size) == 0 && (*entry)[size] == '=') return *entry + size + 1;
  }
  return NULL;
}

REPLACE(char*, getenv, (const char* name)) {
  const int saved = errno;
  if (is_on()) append('v', "", 0, name);
  errno = saved;
  return value_of(name);
}

__attribute__((constructor)) static void start_from_environment(void) {
  const char* path = value_of("PRECAST_OBSERVER_LOG");
  if (path != NULL) precast_observer_start(path);
  note('r', AT_FDCWD, (const char*)getauxval(AT_EXECFN));
}
