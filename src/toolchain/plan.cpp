#include "toolchain/plan.hpp"

#include <fmt/format.h>

#include "base/hash.hpp"
#include "base/json.hpp"
#include "emit/bindings/bindings.hpp"

namespace precast {
namespace {

Strings with_prefix(std::string_view prefix, const Strings& words) {
  return map_to_strings(words, [&](const std::string& word) { return std::string(prefix) + word; });
}

Strings only_if(bool condition, Strings words) { return condition ? std::move(words) : Strings{}; }

Strings unix_compile_flags(const Tools& tools, const Compiler& compiler, const std::string& name,
                           const fs::path& scratch) {
  using Family = Compiler::Family;
  return concatenate({
      {"-std=c++20", "-fno-exceptions", "-fno-rtti", "-ffp-contract=off"},
      tools.is_debug ? Strings{"-O0", "-g"} : Strings{"-O2"},
      only_if(tools.has_coverage, {"--coverage"}),
      only_if(!compiler.is_for_windows, {"-fPIC", "-fvisibility=hidden"}),
      only_if(!scratch.empty(), {fmt::format("-ffile-prefix-map={}=.", scratch.string())}),
      only_if(compiler.family == Family::gcc, {"-frandom-seed=" + name}),
      // GNU's ar, strip and objcopy would leave that table stale.
      only_if(compiler.family == Family::clang, {"-fno-addrsig"}),
  });
}

Strings link_command(const Tools& tools, const Strings& inputs, const std::string& shared) {
  return concatenate({tools.compiler,
                      tools.compile_flags,
                      only_if(tools.has_coverage, {"--coverage"}),
                      only_if(!tools.linker.empty(), {"-fuse-ld=" + tools.linker}),
                      {"-shared"},
                      inputs,
                      {"-o", shared},
                      tools.link_flags});
}

void add_object(const Tools& tools, const Compiler& compiler, const LibrarySources& sources,
                const fs::path& scratch, Plan& plan) {
  const std::string& name = sources.name;
  // Link-time optimisation would run the assembler later, where it cannot find the images.
  const Strings compile = concatenate({tools.compiler,
                                       unix_compile_flags(tools, compiler, name, scratch),
                                       with_prefix("-D", sources.definitions),
                                       tools.compile_flags,
                                       {"-fno-lto"}});
  if (scratch.empty() || compiler.family == Compiler::Family::other) {
    plan.commands.push_back(concatenate({compile, {"-c", name + ".cpp", "-o", name + ".o"}}));
    return;
  }
  // Clang's own assembler would read the images at once.
  const bool is_clang = compiler.family == Compiler::Family::clang;
  plan.host_code[name + ".s"] = concatenate({compile,
                                             only_if(is_clang, {"-fno-integrated-as"}),
                                             {"-S", name + ".cpp", "-o", name + ".s"}});
  plan.commands.push_back(concatenate({compile,
                                       only_if(is_clang, {"-Qunused-arguments"}),
                                       {"-c", name + ".s", "-o", name + ".o"}}));
}

Plan unix_plan(const Tools& tools, const Compiler& compiler, const LibrarySources& sources,
               const fs::path& scratch) {
  const std::string& name = sources.name;
  const std::string object = name + ".o";
  const std::string archive = fmt::format("lib{}.a", name);
  const std::string shared =
      compiler.is_for_windows ? name + ".dll" : fmt::format("lib{}.so", name);
  Plan plan{.products = {archive, shared}};
  Strings linking;
  if (compiler.is_for_windows) {
    plan.products.push_back(fmt::format("lib{}.dll.a", name));
    linking = {"-static", "-Wl,--no-insert-timestamp", "-Wl,--out-implib," + plan.products.back(),
               object};
  } else {
    plan.files["exports.map"] = fmt::format("{{ global: {}_*; local: *; }};\n", name);
    // Before glibc 2.34, dlopen and threads were in libraries of their own.
    linking = {"-Wl,--as-needed",
               "-Wl,--version-script=exports.map",
               "-Wl,-soname," + shared,
               object,
               "-ldl",
               "-lpthread"};
  }
  add_object(tools, compiler, sources, scratch, plan);
  plan.last_commands.push_back(concatenate({tools.archiver, {"rcsD", archive, object}}));
  plan.last_commands.push_back(link_command(tools, linking, shared));
  return plan;
}

bool has_source(const LibrarySources& sources, std::string_view name) {
  return sources.files.contains(fmt::format("src/{}/{}", sources.name, name));
}

// The extension holds its own copy of the library, so the package is all that Python needs.
void add_python_package(const Tools& tools, const Compiler& compiler, const LibrarySources& sources,
                        const fs::path& scratch, Plan& plan) {
  if (compiler.is_for_windows) {
    throw wrong_input({}, "the Python package cannot be built for Windows",
                      "take \"python\" out of `bindings`");
  }
  const std::string extension = "_native.abi3.so";
  plan.files["python/exports.map"] = "{ global: PyInit_*; local: *; };\n";
  (scratch.empty() ? plan.commands.emplace_back() : plan.host_code["python/native.o"]) =
      concatenate({tools.compiler,
                   unix_compile_flags(tools, compiler, "native", scratch),
                   tools.compile_flags,
                   {"-fno-lto", "-c", std::string(bindings::python_extension_source), "-o",
                    "python/native.o"}});
  plan.last_commands.push_back(
      link_command(tools,
                   {"-Wl,--as-needed", "-Wl,--version-script=python/exports.map", "python/native.o",
                    sources.name + ".o", "-ldl", "-lpthread"},
                   "python/" + extension));
  const std::string package = bindings::python_package_name(sources.name);
  for (const std::string& file : {extension, std::string("__init__.py"), std::string("rt.py")})
    plan.extras[fmt::format("python/{}/{}", package, file)] = "python/" + file;
}

// The functions that the headers declare, each at the start of a line.
std::string module_definition(const LibrarySources& sources) {
  std::string text = "EXPORTS\n";
  std::string headers;
  for (const auto& [path, bytes] : sources.files) {
    if (path.starts_with("include/")) headers += bytes;
  }
  for (const std::string& line : split(headers, '\n')) {
    const size_t start = line.find(" " + sources.name + "_");
    const size_t end = line.find('(');
    const bool is_prototype =
        start < end && end != std::string::npos && line.ends_with(");") && !line.starts_with(' ');
    if (is_prototype) text += line.substr(start, end - start) + "\n";
  }
  return text;
}

Plan msvc_plan(const Tools& tools, const LibrarySources& sources) {
  const std::string& name = sources.name;
  const std::string object = name + ".obj";
  if (tools.has_coverage)
    throw wrong_input({}, "msvc cannot instrument for coverage", "leave out --coverage");
  return {
      {{name + ".def", module_definition(sources)},
       {"precast-images.h", emit::images_as_arrays(sources.files)}},
      {},
      {concatenate({tools.compiler,
                    {"/nologo", "/std:c++20", "/fp:precise", "/GR-", "/Zc:preprocessor", "/Brepro"},
                    tools.is_debug ? Strings{"/Od", "/Z7", "/MDd"} : Strings{"/O2", "/MD"},
                    with_prefix("/D", sources.definitions),
                    tools.compile_flags,
                    {"/c", name + ".cpp", "/Fo" + object}}),
       concatenate(
           {tools.archiver, {"/nologo", "/Brepro", "/OUT:" + name + "_static.lib", object}}),
       concatenate({{tools.linker, "/nologo", "/DLL", "/Brepro", "/DEF:" + name + ".def",
                     "/OUT:" + name + ".dll", object},
                    only_if(tools.is_debug, {"/DEBUG"}),
                    tools.link_flags})},
      {},
      {name + "_static.lib", name + ".dll", name + ".lib"}};
}

}  // namespace

std::string digest_of(const LibrarySources& sources) {
  std::string text = to_text(sources.definitions);
  for (const auto& [path, bytes] : sources.files) text.append(path).append(sha256(bytes));
  return sha256(text);
}

Plan plan_library(const Tools& tools, const Compiler& compiler, const LibrarySources& sources,
                  const fs::path& scratch) {
  Plan plan = compiler.family == Compiler::Family::msvc
                  ? msvc_plan(tools, sources)
                  : unix_plan(tools, compiler, sources, scratch);
  if (has_source(sources, bindings::python_extension_source))
    add_python_package(tools, compiler, sources, scratch, plan);
  if (has_source(sources, bindings::pkg_config_source))
    plan.extras[fmt::format("lib/pkgconfig/{}.pc", sources.name)] = bindings::pkg_config_source;
  return plan;
}

}  // namespace precast
