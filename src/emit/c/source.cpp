#include "emit/c/source.hpp"

#include <set>

#include "emit/c/callees.hpp"
#include "emit/c/entry_point.hpp"
#include "emit/c/formula_table.hpp"
#include "emit/c/function_helpers.hpp"
#include "emit/c/header.hpp"
#include "emit/c/models.hpp"

namespace precast::emit {
namespace {

// Pastes a runtime header, and before it those that it includes.
void paste_header(const fs::path& path, bool uses_hip, std::set<fs::path>& pasted,
                  std::string& text) {
  if (!pasted.insert(path).second) return;
  constexpr std::string_view include = "#include \"";
  for (const std::string& line : split(read_file(path), '\n')) {
    if (line.starts_with(include)) {
      const std::string name = line.substr(include.size(), line.rfind('"') - include.size());
      if (name.starts_with(uses_hip ? "cuda_" : "hip_")) continue;
      paste_header(path.parent_path() / name, uses_hip, pasted, text);
    } else if (line != "#pragma once") {
      text += line + "\n";
    }
  }
}

std::string runtime_text(const Library& library, const fs::path& runtime_folder) {
  const bool uses_hip = library.targets.front()->vendor == Target::Vendor::amd;
  std::string text = uses_hip ? "#define RT_USE_HIP\n" : "";
  std::set<fs::path> pasted;
  paste_header(runtime_folder / "runtime.h", uses_hip, pasted, text);
  if (library.has_functions()) paste_header(runtime_folder / "handles.h", uses_hip, pasted, text);
  if (!library.models.empty()) paste_header(runtime_folder / "models.h", uses_hip, pasted, text);
  if (has_callees(library)) paste_header(runtime_folder / "callees.h", uses_hip, pasted, text);
  if (std::ranges::any_of(library.programs, &Program::has_host_arrays))
    paste_header(runtime_folder / "host_arrays.h", uses_hip, pasted, text);
  if (may_have_tables(library))
    paste_header(runtime_folder / "step_tables.h", uses_hip, pasted, text);
  return text;
}

std::string_view reach_of(const Target& target) {
  switch (target.reach) {
    case Target::Reach::this_chip: return "RT_THIS_CHIP";
    case Target::Reach::this_generation: return "RT_THIS_GENERATION";
    default: return "RT_ALL_LATER_CHIPS";
  }
}

// RT_TARGETS has a bit for each target that the builder has not left out.
void write_target_mask(const Library& library, CodeWriter& out) {
  Strings bits;
  for (const Target* target : library.targets) {
    const std::string bit = fmt::format("RT_BIT_{}", target->name);
    out.line("#ifdef {0}\n#define {1} 0U\n#else\n#define {1} {2}U\n#endif",
             omission_macro(target->name), bit, 1U << bits.size());
    bits.push_back(bit);
  }
  out.line("#define RT_TARGETS ({})", join(bits, " | "));
  out.blank();
}

void write_tables(const Library& library, const std::vector<EntryPointWriter>& entries,
                  size_t kernel_count, CodeWriter& out) {
  out.blank();
  out.open("static const RtTarget rt_targets[] =");
  for (const Target* target : library.targets) {
    out.line("{{{}, {}, {}}},", string_literal(target->name), target->architecture,
             reach_of(*target));
  }
  out.close(";");
  out.open("static const RtEntry rt_entries[] =");
  for (const EntryPointWriter& entry : entries) out.line("{}", entry.table_row());
  out.close(";");
  out.line("static RtEntryState rt_states[{}];", entries.size());
  if (kernel_count > 0)
    out.line("static RtLoadedKernel rt_loaded[RT_MAX_DEVICES * {}];", kernel_count);
  out.line(
      "static const RtLibrary rt_tables = {{{}, {}, rt_targets, {}, {}, rt_entries, {}, "
      "rt_states}};",
      string_literal(library.name + "_load"), library.is_built_off ? "true" : "RT_TARGETS == 0",
      library.targets.size(),
      kernel_count > 0 ? fmt::format("rt_kernels, {}, rt_loaded", kernel_count) : "NULL, 0, NULL",
      entries.size());
  out.line("RT_HOT const RtLibrary* rt_library(void) {{ return &rt_tables; }}");
}

constexpr std::string_view library_functions = R"(
RT_EXPORT int @lib@_load(void* stream) { return rt_load_library(stream); }
RT_EXPORT const char* @lib@_error_string(int status) { return rt_status_text(status); }
RT_EXPORT const char* @lib@_last_error(void) { return rt_last_error(); }

RT_EXPORT int @lib@_rt_set_enabled(const char* entry, bool enabled) {
  return rt_set_enabled(entry, enabled);
}

RT_EXPORT int64_t @lib@_rt_fallback_count(const char* entry, int status) {
  return rt_fallback_count(entry, status);
}

RT_EXPORT int64_t @lib@_rt_hint_miss_count(const char* entry) {
  return rt_hint_miss_count(entry);
}

RT_EXPORT const char* @lib@_rt_last_missed_hint(const char* entry) {
  return rt_last_missed_hint(entry);
}
)";

constexpr std::string_view handle_functions = R"(
RT_EXPORT void @lib@_rt_destroy(@lib@_rt_handle* handle) { rt_destroy((RtHandle*)handle); }

RT_EXPORT int @lib@_rt_run(@lib@_rt_handle* handle, void* stream) {
  return rt_run((RtHandle*)handle, stream);
}
)";

std::string library_text(const Library& library, const KernelTable& kernels, Embedding embedding) {
  CodeWriter out;
  out.blank();
  write_target_mask(library, out);
  if (kernels.size() > 0) kernels.write(embedding, out);
  std::vector<EntryPointWriter> entries;
  for (size_t i = 0; i < library.programs.size(); ++i) {
    entries.emplace_back(library, i).write_declarations(out);
  }
  write_tables(library, entries, kernels.size(), out);
  for (const Program& program : library.programs) write_wide_declarations(library, program, out);
  write_models(library, out);
  write_callees(library, out);
  for (const EntryPointWriter& entry : entries) entry.write_functions(kernels, out);
  out.append(replace_all(std::string(library_functions), "@lib@", library.name));
  out.blank();
  out.open("RT_EXPORT void {}_rt_unload(void)", library.name);
  out.line("rt_unload_all();");
  if (may_have_tables(library)) out.line("rt_free_scratch_blocks();");
  out.close();
  if (library.has_functions())
    out.append(replace_all(std::string(handle_functions), "@lib@", library.name));
  out.blank();
  out.line("RT_EXPORT int {}_abi_version(void) {{ return {}; }}", library.name,
           library.abi_version);
  return out.text();
}

}  // namespace

std::string header_path(const std::string& library) { return fmt::format("include/{}.h", library); }
std::string source_name(const std::string& library) { return library + ".cpp"; }

bool is_installed(const std::string& path) {
  return path.starts_with("include/") || path.starts_with("rust/");
}

std::string source_path(const std::string& library) {
  return fmt::format("src/{}/{}", library, source_name(library));
}

FileSet emit_parts(const Library& library, const fs::path& runtime_folder) {
  const KernelTable kernels(library);
  FileSet files = kernels.image_files();
  files["precast-runtime.h"] =
      block_comment(library.banner) + runtime_text(library, runtime_folder);
  files[source_name(library.name)] =
      "#include \"precast-runtime.h\"\n" + library_text(library, kernels, Embedding::assembler);
  return files;
}

FileSet emit_c_library(const Library& library, const fs::path& runtime_folder) {
  FileSet files{{header_path(library.name), emit_header(library)}};
  for (auto& [path, bytes] : emit_parts(library, runtime_folder)) {
    files[fmt::format("src/{}/{}", library.name, path)] = std::move(bytes);
  }
  files[source_path(library.name)].insert(
      0, fmt::format("{}#include \"../../{}\"\n", block_comment(library.banner),
                     header_path(library.name)));
  return files;
}

std::string emit_standalone_source(const Library& library, const fs::path& runtime_folder) {
  return emit_header(library) + runtime_text(library, runtime_folder) +
         library_text(library, KernelTable(library), Embedding::arrays);
}

}  // namespace precast::emit
