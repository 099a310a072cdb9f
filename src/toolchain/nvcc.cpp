#include "toolchain/nvcc.hpp"

#include <fmt/format.h>

#include "base/hash.hpp"
#include "base/paths.hpp"
#include "base/process.hpp"

namespace precast {
namespace {

constexpr int oldest_major_release = 12;
constexpr std::string_view project_link = "precast-project/";
constexpr std::array nvcc_variables{"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN",
                                    "CPATH", "CPLUS_INCLUDE_PATH"};

std::string folder_link(size_t index) { return fmt::format("precast-include-{}/", index); }

std::optional<fs::path> search_for_nvcc() {
  if (const std::string chosen = environment_variable("PRECAST_NVCC"); !chosen.empty())
    return find_program(chosen);
  if (const std::string home = environment_variable("CUDA_HOME"); !home.empty())
    return find_program(home + "/bin/nvcc");
  return find_program("nvcc");
}

Error no_nvcc() {
  return machine_lacks("there is no nvcc",
                       "only TileLang and CUDA C++ kernels need it: install the CUDA toolkit, and "
                       "put nvcc in PATH or set CUDA_HOME or PRECAST_NVCC");
}

// On a Ray node, the nvcc that the tool found on its own machine may be missing.
fs::path existing_program(const std::string& program) {
  if (program.empty()) throw no_nvcc();
  if (!fs::exists(program)) throw NvccFailure("error: there is no " + program, {program});
  return program;
}

// A rule for Make, as nvcc writes it: one prerequisite to a line.
Strings prerequisites_in(const std::string& rule) {
  Strings paths;
  for (const std::string& line :
       split(replace_all(rule.substr(rule.find(" : ") + 3), " \\\n", "\n"), '\n')) {
    if (!trim(line).empty()) paths.push_back(replace_all(std::string(trim(line)), "\\ ", " "));
  }
  return paths;
}

bool starts_in_any(const std::string& path, const Strings& folders) {
  return std::any_of(folders.begin(), folders.end(), [&](const std::string& folder) {
    return starts_in(path, without_dots(folder));
  });
}

bool is_of_host(const std::string& path) {
  return starts_in_any(path, {"/usr/include", "/usr/lib"});
}

// Such as `bits/time.h`, which is another header than `time.h`.
std::string name_with_folder(const fs::path& path) {
  const fs::path folder = path.parent_path().filename();
  return folder == "include" ? path.filename() : folder / path.filename();
}

// The file names in a text's lines that have the word `include`.
void add_included_names(const std::string& text, std::set<std::string>& names) {
  for (const std::string& line : split(text, '\n')) {
    const size_t start = line.find_first_of("<\"", line.find("include"));
    if (start == std::string::npos) continue;
    const size_t end = line.find_first_of(">\"", start + 1);
    const fs::path name = line.substr(start + 1, end - start - 1);
    names.insert({name.filename().string(), name_with_folder(name)});
  }
}

// Which headers the host's headers include in turn differs between machines.
std::set<std::string> names_only_host_includes(const std::set<std::string>& headers,
                                               const fs::path& project) {
  std::set<std::string> names;
  std::set<std::string> asked;
  for (const std::string& header : headers) {
    if (is_of_host(header)) {
      names.insert({fs::path(header).filename().string(), name_with_folder(header)});
    } else {
      add_included_names(try_read_file(project / header).value_or(""), asked);
    }
  }
  std::erase_if(names, [&](const std::string& name) { return asked.contains(name); });
  return names;
}

}  // namespace

fs::path find_nvcc() {
  if (const std::optional<fs::path> nvcc = search_for_nvcc()) return *nvcc;
  throw no_nvcc();
}

std::string nvcc_release(const fs::path& nvcc) {
  constexpr std::string_view mark = ", V";
  const std::string banner = run_command({{nvcc, "--version"}}).output;
  const size_t at = banner.find(mark);
  if (at == std::string::npos)
    throw machine_lacks(nvcc.string() + " does not say which release it is", "check PRECAST_NVCC",
                        banner);
  std::string release = split(banner.substr(at + mark.size()), '\n').front();
  if (std::strtol(release.c_str(), nullptr, 10) < oldest_major_release) {
    throw machine_lacks(fmt::format("nvcc {} is too old", release),
                        fmt::format("install CUDA {}.0 or later", oldest_major_release));
  }
  return release;
}

messages::nvcc::Executable nvcc_identity() {
  std::error_code ignored;
  messages::nvcc::Executable executable{fs::canonical(search_for_nvcc().value_or(""), ignored), {}};
  for (const char* name : nvcc_variables) {
    if (std::string value = environment_variable(name); !value.empty())
      executable.variables[name] = std::move(value);
  }
  return executable;
}

Nvcc::Nvcc(fs::path project, NvccOptions options)
    : program_(existing_program(options.executable.program)),
      release_(nvcc_release(program_)),
      project_(std::move(project)),
      options_(std::move(options)),
      folders_(concatenate({options_.include_folders, options_.library_folders})) {
  const auto link = [&](const fs::path& folder, std::string_view name) {
    fs::create_directory_symlink(folder, (scratch_.path() / name).parent_path());
  };
  link(project_, project_link);
  for (size_t i = 0; i < folders_.size(); ++i) link(project_ / folders_[i], folder_link(i));
}

std::string Nvcc::include_line(const std::string& path) {
  return fmt::format("#include \"{}{}\"\n", path.starts_with('/') ? "" : project_link, path);
}

std::string Nvcc::unlinked(const std::string& path) const {
  std::string text = replace_all(replace_all(path, "./precast-", "precast-"), project_link, "");
  for (size_t i = 0; i < folders_.size(); ++i)
    text = replace_all(text, folder_link(i), folders_[i] + "/");
  return text;
}

std::string Nvcc::run(const Strings& arguments, const std::string& product, bool is_observed) {
  const Strings words = concatenate(
      {{program_, "-arch=" + options_.architecture}, options_.flags, arguments, {"-o", product}});
  Command command{words, scratch_.path(), options_.executable.variables};
  command.environment["TMPDIR"] = scratch_.path();
  command.unset.assign(nvcc_variables.begin(), nvcc_variables.end());
  if (is_observed) observer_.attach_to(command);
  const CommandResult result = run_command(command);
  if (result.status != 0)
    throw NvccFailure(unlinked(result.output), is_observed ? missing_user_files() : Strings{});
  return read_file(scratch_.path() / product);
}

std::string Nvcc::translate(const std::string& source, const Strings& arguments,
                            const std::string& product) {
  write_file(scratch_.path() / "kernel.cu", source);
  Strings flags{"-x", "cu", "/dev/null", "-include", "kernel.cu"};
  const auto sets_standard = [](const std::string& flag) {
    return flag.starts_with("-std") || flag.starts_with("--std");
  };
  if (std::none_of(options_.flags.begin(), options_.flags.end(), sets_standard))
    flags.emplace_back("-std=c++20");
  for (size_t i = 0; i < folders_.size(); ++i) flags.push_back("-I" + folder_link(i));
  return run(concatenate({flags, arguments}), product, true);
}

std::string Nvcc::preprocess(const std::string& source) {
  return translate(source, {"-E"}, "kernel.ii");
}

std::string Nvcc::compile_to_ptx(const std::string& source) {
  const Strings lines =
      split(translate(source, {"-ptx", "-MD", "-MF", "kernel.d"}, "kernel.ptx"), '\n');
  return join(map_to_strings(lines,
                             [](const std::string& line) {
                               return line.substr(0, line.find_last_not_of(" \t") + 1);
                             }),
              "\n");
}

std::string Nvcc::assemble(const Strings& ptxas_flags) {
  Strings arguments{"-cubin", "kernel.ptx"};
  for (const std::string& flag : ptxas_flags) arguments.push_back("--ptxas-options=" + flag);
  return run(arguments, "kernel.cubin");
}

// The user's name for a path that nvcc used. Nothing for one of the scratch folder's own files.
std::optional<std::string> Nvcc::outside_scratch(const std::string& path) const {
  std::string rest = without_dots(path);
  for (const fs::path& scratch : {scratch_.path(), real_scratch_}) {
    if (rest.starts_with(scratch.native() + "/")) rest.erase(0, scratch.native().size() + 1);
  }
  if (rest.starts_with('/'))
    return starts_in(real_scratch_.native(), rest) ? std::nullopt : std::optional(rest);
  rest += "/";
  if (rest.starts_with(project_link)) return without_dots("./" + rest.substr(project_link.size()));
  for (size_t i = 0; i < folders_.size(); ++i) {
    if (rest.starts_with(folder_link(i)))
      return without_dots((fs::path(folders_[i]) / "." / "").string() +
                          rest.substr(folder_link(i).size()));
  }
  return std::nullopt;
}

bool Nvcc::is_of_compiler(const std::string& path) const {
  const std::string toolkit = program_.parent_path().parent_path();
  const std::string plain = fs::path(path).lexically_normal();
  const Strings libraries = map_to_strings(
      options_.library_folders, [](const fs::path& folder) { return folder.lexically_normal(); });
  return is_of_host(plain) || starts_in(plain, toolkit) || starts_in_any(plain, libraries);
}

bool Nvcc::is_of_user(const std::string& path) const {
  return !is_of_compiler(path) && (!path.starts_with('/') || starts_in(path, project_.native()) ||
                                   starts_in_any(path, options_.include_folders));
}

Strings Nvcc::missing_user_files() const {
  Strings files;
  for (const std::string& path : observer_.read().absent) {
    const std::optional<std::string> file = outside_scratch(path);
    if (file && is_of_user(*file)) files.push_back(*file);
  }
  return files;
}

// The rule for Make names only the headers that were included. The observer also saw each place
// that was searched first, and what `__has_include` asked for.
void Nvcc::add_lookups(messages::worker::Inputs& inputs) const {
  const Strings noise{"/proc", "/sys", "/dev", "/etc"};
  const Strings system{"/usr", "/lib", "/lib64", "/bin", "/sbin"};
  const std::set<std::string> included(inputs.portable.read.begin(), inputs.portable.read.end());
  const std::set<std::string> hosts_names = names_only_host_includes(included, project_);
  std::set<std::string> compilers_names;
  for (const std::string& path : inputs.generators)
    compilers_names.insert(fs::path(path).filename());

  const Observations seen = observer_.read();
  for (const std::string& path : seen.opened) {
    const std::optional<std::string> file = outside_scratch(path);
    if (file && is_of_user(*file) && !included.contains(*file))
      inputs.portable.presence.push_back(*file);
  }
  for (const std::string& path : seen.absent) {
    const std::optional<std::string> file = outside_scratch(path);
    if (!file || file->ends_with(".gch")) continue;
    const std::string name = fs::path(*file).filename();
    if (is_of_user(*file)) {
      const bool is_hosts =
          hosts_names.contains(name) || hosts_names.contains(name_with_folder(*file));
      (is_hosts ? inputs.local : inputs.portable).absent.push_back(*file);
    } else if (!starts_in_any(*file, noise)) {
      const bool is_installed = is_of_compiler(*file) || starts_in_any(*file, system);
      if (!is_installed ||
          (!compilers_names.contains(name) && contains(fs::path(*file), "include")))
        inputs.local.absent.push_back(*file);
    }
  }
}

messages::worker::InputGroup Nvcc::inputs() const {
  Strings generators;
  Strings sources;
  for (const std::string& path : prerequisites_in(read_file(scratch_.path() / "kernel.d"))) {
    const std::optional<std::string> file = outside_scratch(path);
    if (!file || path == "/dev/null") continue;
    (is_of_compiler(*file) ? generators : sources).push_back(*file);
  }
  messages::worker::Inputs inputs{.portable = {.read = concatenate({generators, sources})},
                                  .generators = generators};
  add_lookups(inputs);
  const fs::path toolkit = program_.parent_path().parent_path();
  for (const fs::path& part : {program_, toolkit / "bin/ptxas", toolkit / "nvvm/bin/cicc",
                               toolkit / "nvvm/libdevice/libdevice.10.bc"}) {
    if (!fs::exists(part)) continue;
    inputs.portable.read.push_back(part.string());
    inputs.generators.push_back(part.string());
  }
  return {sha256(scratch_.path().string()), std::move(inputs)};
}

}  // namespace precast
