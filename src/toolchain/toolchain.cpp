#include "toolchain/toolchain.hpp"

#include <fmt/format.h>

#include "base/process.hpp"
#include "cache/fingerprints.hpp"

namespace precast {
namespace {

// Commands run in a temporary folder, so a relative program is made absolute first.
Strings command_from(const char* variable, const Strings& defaults) {
  Strings words = split_words(environment_variable(variable));
  for (const std::string& name : defaults) {
    if (words.empty() && find_program(name)) words = {name};
  }
  if (words.empty()) words = {defaults.front()};
  if (const auto program = find_program(words[0])) words[0] = *program;
  return words;
}

Strings concatenate(std::initializer_list<Strings> parts) {
  Strings all;
  for (const Strings& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

void run_tool(const Strings& arguments, const fs::path& folder, const fs::path& scratch) {
  const CommandResult result = run_command({arguments, folder, {{"TMPDIR", scratch}}});
  if (result.status != 0) {
    throw failure(fmt::format("{} failed with status {}", arguments[0], result.status),
                  "check CXX, CXXFLAGS and LDFLAGS; `precast build --sources-only` shows the code",
                  join(arguments, " ") + "\n" + result.output);
  }
}

}  // namespace

Toolchain::Toolchain()
    : compiler_(command_from("CXX", {"c++", "g++", "clang++"})),
      archiver_(command_from("AR", {"ar"})),
      compile_flags_(split_words(environment_variable("CXXFLAGS"))),
      link_flags_(split_words(environment_variable("LDFLAGS"))) {}

Json Toolchain::identity() const {
  // Every word is looked up, since the first may be a launcher such as ccache.
  Strings programs;
  for (const std::string& word : concatenate({compiler_, archiver_, {"as", "ld"}})) {
    programs.push_back(cache::stat_signature(find_program(word).value_or("")));
  }
  return Json::array({compiler_, archiver_, compile_flags_, link_flags_, programs});
}

void Toolchain::check() const {
  if (!find_program(compiler_[0])) {
    throw machine_lacks(fmt::format("there is no C++ compiler `{}`", compiler_[0]),
                        "install one (apt install g++), or set CXX");
  }
  if (!find_program(archiver_[0])) {
    throw machine_lacks(fmt::format("there is no archiver `{}`", archiver_[0]),
                        "install one (apt install binutils), or set AR");
  }
}

std::string Toolchain::compiler_version() const {
  const std::string output = run_command({concatenate({compiler_, {"--version"}})}).output;
  return output.substr(0, output.find('\n'));
}

emit::FileSet Toolchain::compile(const Library& library, const emit::FileSet& sources) const {
  check();
  const TemporaryFolder scratch;
  for (const auto& [path, bytes] : sources) write_file(scratch.path() / path, bytes);
  const fs::path source = scratch.path() / emit::source_path(library);
  const fs::path folder = source.parent_path();
  const std::string object = library.name + ".o";
  const std::string archive = fmt::format("lib{}.a", library.name);
  const std::string shared = fmt::format("lib{}.so", library.name);
  write_file(folder / "exports.map", fmt::format("{{ global: {}_*; local: *; }};\n", library.name));

  const Strings our_flags{"-std=c++20",
                          "-O2",
                          "-fPIC",
                          "-fno-exceptions",
                          "-fno-rtti",
                          "-ffp-contract=off",
                          "-fvisibility=hidden",
                          fmt::format("-ffile-prefix-map={}=.", scratch.path().string())};
  // Link-time optimisation would run the assembler later, where it cannot find the images.
  run_tool(concatenate({compiler_,
                        our_flags,
                        compile_flags_,
                        {"-fno-lto", "-c", source.filename(), "-o", object}}),
           folder, scratch.path());
  run_tool(concatenate({archiver_, {"rcsD", archive, object}}), folder, scratch.path());
  // Before glibc 2.34, dlopen and threads were in libraries of their own.
  run_tool(concatenate({compiler_,
                        compile_flags_,
                        {"-shared", "-Wl,--as-needed", "-Wl,--version-script=exports.map",
                         "-Wl,-soname," + shared, object, "-ldl", "-lpthread", "-o", shared},
                        link_flags_}),
           folder, scratch.path());
  return {{"lib/" + archive, read_file(folder / archive)},
          {"lib/" + shared, read_file(folder / shared)}};
}

}  // namespace precast
