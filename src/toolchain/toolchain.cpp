#include "toolchain/toolchain.hpp"

#include <fmt/format.h>

#include "base/hash.hpp"
#include "base/process.hpp"
#include "cache/fingerprints.hpp"
#include "emit/c/kernel_table.hpp"

namespace precast {
namespace {

struct NamedToolchain {
  std::string_view name;
  Host host;
  const char* c_compiler;
  const char* compiler;
  const char* archiver;
  const char* linker;
  std::string_view packages;
};

constexpr std::array<NamedToolchain, 3> named_toolchains{{
    {"gnu", Host::linux_like, "gcc", "g++", "ar", "bfd", "apt install g++ binutils"},
    {"llvm", Host::linux_like, "clang", "clang++", "llvm-ar", "lld", "apt install clang lld llvm"},
    {"msvc", Host::windows, "cl", "cl", "lib", "link",
     "Visual Studio's C++ build tools, in a developer prompt"},
}};

const NamedToolchain* find_named(std::string_view name) {
  const auto* named = std::find_if(named_toolchains.begin(), named_toolchains.end(),
                                   [&](const NamedToolchain& k) { return k.name == name; });
  return named != named_toolchains.end() ? named : nullptr;
}

const NamedToolchain& choose_named(const Text& written, Host host) {
  const NamedToolchain* named = find_named(to_lower(trim(written.value)));
  if (named != nullptr && named->host == host) return *named;
  Strings valid;
  for (const NamedToolchain& other : named_toolchains) {
    if (other.host == host) valid.emplace_back(other.name);
  }
  throw wrong_input(written.location,
                    named != nullptr
                        ? fmt::format("the toolchain `{}` is for another platform", written.value)
                        : fmt::format("unknown toolchain `{}`", written.value),
                    fmt::format("here it can be {}, or unset to use CXX", join(valid, " or ")));
}

// Commands run in another folder, so a relative program is made absolute first.
std::string located(const std::string& name) { return find_program(name).value_or(name); }

Strings command_from(const char* variable, const Strings& defaults) {
  Strings words = split_words(environment_variable(variable));
  for (const std::string& name : defaults) {
    if (words.empty() && find_program(name)) words = {name};
  }
  if (words.empty()) words = {defaults.front()};
  words[0] = located(words[0]);
  return words;
}

// LLVM's tools are often in PATH only with a version in their names, but have plain names beside
// clang.
std::string beside_or_in_path(const std::string& compiler, const std::string& name) {
  std::error_code ignored;
  const auto beside = find_program(fs::canonical(compiler, ignored).parent_path() / name);
  return beside && !ignored && !find_program(name) ? beside->string() : located(name);
}

Compiler ask_compiler(const Tools& tools) {
  const Strings command =
      concatenate({tools.compiler, tools.compile_flags, {"-x", "c++", "-dM", "-E", "/dev/null"}});
  const CommandResult macros = run_command({command});
  if (macros.status != 0) {
    throw failure(fmt::format("{} failed with status {}", command[0], macros.status),
                  "check CXX and CXXFLAGS", join(command, " ") + "\n" + macros.output);
  }
  const auto defines = [&](std::string_view name) {
    return macros.output.find(fmt::format("#define {} ", name)) != std::string::npos;
  };
  Compiler compiler{.is_for_windows = defines("_WIN32")};
  if (defines("__GNUC__") && !defines("__NVCOMPILER")) compiler.family = Compiler::Family::gcc;
  if (defines("__clang__")) compiler.family = Compiler::Family::clang;
  const std::string banner = run_command({concatenate({tools.compiler, {"--version"}})}).output;
  compiler.version = banner.substr(0, banner.find('\n'));
  return compiler;
}

void run_at_once(const std::vector<Strings>& commands, const fs::path& here,
                 const fs::path& scratch) {
  std::vector<Command> placed;
  for (const Strings& command : commands) placed.push_back({command, here, {{"TMPDIR", scratch}}});
  const std::vector<CommandResult> results = run_commands(placed);
  for (size_t i = 0; i < commands.size(); ++i) {
    if (results[i].status == 0) continue;
    throw failure(fmt::format("{} failed with status {}", commands[i][0], results[i].status),
                  "check CXX, CXXFLAGS and LDFLAGS; `precast build --sources-only` shows the code",
                  join(commands[i], " ") + "\n" + results[i].output);
  }
}

emit::FileSet carry_out(const Plan& plan, const fs::path& here, const fs::path& scratch) {
  write_files(here, plan.files);
  for (const std::string& product : plan.products) fs::remove(here / product);
  for (const Strings& command : plan.commands) run_at_once({command}, here, scratch);
  run_at_once(plan.last_commands, here, scratch);
  emit::FileSet libraries;
  for (const std::string& product : plan.products)
    libraries["lib/" + product] = read_file(here / product);
  for (const auto& [path, file] : plan.extras) libraries[path] = read_file(here / file);
  return libraries;
}

}  // namespace

Toolchain::Toolchain(const ToolchainOptions& options, Host host)
    : tools_{.compile_flags = split_words(environment_variable("CXXFLAGS")),
             .link_flags = split_words(environment_variable("LDFLAGS")),
             .is_debug = options.is_debug,
             .has_coverage = options.has_coverage} {
  const Text written =
      options.name.empty()
          ? Text::standalone("PRECAST_TOOLCHAIN", environment_variable("PRECAST_TOOLCHAIN"))
          : Text::standalone("--toolchain", options.name);
  if (written.value.empty()) {
    tools_.compiler = command_from("CXX", {"c++", "g++", "clang++"});
    tools_.archiver = command_from("AR", {"ar", "llvm-ar"});
    return;
  }
  const NamedToolchain& named = choose_named(written, host);
  name_ = named.name;
  tools_.compiler = {located(named.compiler)};
  tools_.archiver = {beside_or_in_path(tools_.compiler[0], named.archiver)};
  tools_.linker = named.linker;
}

Json Toolchain::configuration() const {
  return {{"toolchain", name_},
          {"compiler", tools_.compiler},
          {"archiver", tools_.archiver},
          {"linker", tools_.linker},
          {"compile_flags", tools_.compile_flags},
          {"link_flags", tools_.link_flags},
          {"debug", tools_.is_debug},
          {"coverage", tools_.has_coverage}};
}

Json Toolchain::identity() const {
  // Every word is looked up in every folder, since a launcher such as ccache may stand before the
  // compiler, or under its name.
  Strings programs;
  for (const std::string& word :
       concatenate({tools_.compiler, tools_.archiver, {"as", "ld", "ld." + tools_.linker}})) {
    programs.push_back(cache::stat_signature(word));
    for (const std::string& folder : split(environment_variable("PATH"), ':')) {
      std::string signature = cache::stat_signature(fs::path(folder) / fs::path(word).filename());
      if (!signature.empty() && !contains(programs, signature))
        programs.push_back(std::move(signature));
    }
  }
  return Json::array({configuration(), programs});
}

std::map<std::string, std::string> Toolchain::environment() const {
  const NamedToolchain* named = find_named(name_);
  if (named == nullptr) return {};
  return {{"PRECAST_TOOLCHAIN", name_},
          {"CC", located(named->c_compiler)},
          {"CXX", tools_.compiler[0]},
          {"AR", tools_.archiver[0]}};
}

void Toolchain::require(const std::string& program, std::string_view role,
                        std::string_view package) const {
  if (find_program(program)) return;
  const NamedToolchain* named = find_named(name_);
  if (named == nullptr) {
    throw machine_lacks(fmt::format("there is no {} `{}`", role, program),
                        fmt::format("install one (apt install {}), or set {}", package,
                                    role == "archiver" ? "AR" : "CXX"));
  }
  throw machine_lacks(fmt::format("the toolchain `{}` lacks its {} `{}`", name_, role, program),
                      fmt::format("install it ({}); or leave out --toolchain and unset "
                                  "PRECAST_TOOLCHAIN, to use CXX or c++",
                                  named->packages));
}

const Compiler& Toolchain::preflight() {
  if (compiler_) return *compiler_;
  const bool is_msvc = name_ == "msvc";
  Diagnostics missing;
  missing.attempt([&] { require(tools_.compiler[0], "C++ compiler", "g++"); });
  // The compiler that a launcher is to run.
  if (tools_.compiler.size() > 1 && tools_.compiler[1].find("++") != std::string::npos &&
      !tools_.compiler[1].starts_with('-')) {
    missing.attempt([&] { require(tools_.compiler[1], "C++ compiler", "g++"); });
  }
  missing.attempt([&] { require(tools_.archiver[0], "archiver", "binutils"); });
  if (!tools_.linker.empty()) {
    const std::string linker = is_msvc ? tools_.linker : "ld." + tools_.linker;
    missing.attempt(
        [&] { require(beside_or_in_path(tools_.compiler[0], linker), "linker", "binutils"); });
  }
  missing.throw_if_failed();
  return compiler_.emplace(
      is_msvc ? Compiler{Compiler::Family::msvc, true, run_command({tools_.compiler}).output}
              : ask_compiler(tools_));
}

Strings Toolchain::inner_programs() {
  const Compiler::Family family = preflight().family;
  if (family != Compiler::Family::gcc && family != Compiler::Family::clang) return {};
  const std::string question =
      family == Compiler::Family::gcc ? "-print-prog-name=cc1plus" : "-print-prog-name=clang";
  const std::string answer(trim(run_command({concatenate({tools_.compiler, {question}})}).output));
  return answer.starts_with('/') ? Strings{answer} : Strings{};
}

emit::FileSet Toolchain::compile(LibrarySources sources, cache::Store& store, const Json& context) {
  const TemporaryFolder scratch;
  const fs::path here = (scratch.path() / emit::source_path(sources.name)).parent_path();
  sources.files = emit::with_numbered_images(std::move(sources.files));
  const Plan plan = plan_library(tools_, preflight(), sources, scratch.path());

  // The images are written afterwards, so that the cached host code cannot contain one.
  emit::FileSet images;
  for (auto file = sources.files.begin(); file != sources.files.end();) {
    const auto current = file++;
    if (emit::is_image(current->first)) images.insert(sources.files.extract(current));
  }
  const std::string key = cache::make_key("host code", {identity(), context, digest_of(sources)});
  write_files(scratch.path(), sources.files);
  for (const auto& [file, command] : plan.host_code) {
    if (const std::optional<std::string> kept = store.get(sha256(key + file))) {
      write_new_file(here / file, *kept, here / file);
    } else {
      run_at_once({command}, here, scratch.path());
      store.put(sha256(key + file), read_file(here / file));
    }
  }
  for (const auto& [path, bytes] : std::exchange(images, {}))
    write_new_file(scratch.path() / path, bytes, scratch.path() / path);
  return carry_out(plan, here, scratch.path());
}

emit::FileSet Toolchain::compile_in(const fs::path& folder, const LibrarySources& sources) {
  const TemporaryFolder scratch;
  const Plan plan = plan_library(tools_, preflight(), sources, {});
  write_files(folder, sources.files);
  return carry_out(plan, (folder / emit::source_path(sources.name)).parent_path(), scratch.path());
}

}  // namespace precast
