#include "compat/compile.hpp"

#include "base/hash.hpp"
#include "base/installation.hpp"
#include "build/record.hpp"
#include "compat/specialization.hpp"
#include "emit/c/code.hpp"
#include "emit/c/source.hpp"
#include "export/programs.hpp"
#include "expr/print.hpp"
#include "languages/registry.hpp"
#include "languages/triton/description.hpp"

namespace precast::compat {
namespace {

constexpr std::string_view entry_name = "launch";

// Triton writes a target as "cuda:90:32" or "hip:gfx942:64".
Targets targets_of(const Strings& arguments) {
  if (arguments.empty()) return nvidia_cubin_targets();
  return build::targets_from_arguments(map_to_strings(arguments, [](const std::string& argument) {
    const Strings parts = split(argument, ':');
    return parts.size() > 1 ? parts[1] : argument;
  }));
}

std::optional<expr::Value> constant_in(const Text& item) {
  if (item.value == "inf" || item.value == "-inf" || item.value == "nan")
    return std::stod(item.value);
  const bool is_type =
      item.value.starts_with('*') || item.value.find(':') != std::string::npos ||
      (is_identifier(item.value) && !contains(Strings{"True", "False", "None"}, item.value));
  if (is_type) return std::nullopt;
  return expr::resolve_constant(expr::parse(item), {});
}

// Triton's prototypes take every float as a double and a boolean as a byte.
void add_parameter(const Text& name, const Text& item, manifest::KernelSpec& kernel) {
  manifest::TypeSpec type = manifest::parse_type(item);
  if (item.value.find(':') == std::string::npos) type.hint = Hint::none;
  const ValueType in_kernel = manifest::resolve_type(type, {});
  if (!in_kernel.is_pointer && !in_kernel.element->is_integer()) {
    const expr::Syntax value{
        .op = expr::Op::variable, .name = name.value, .location = name.location};
    kernel.variants[0].bindings.push_back({name, {.value = value, .type = type}});
    const std::string byte = item.value == "u1" ? "u8" : "i8";
    type.element.value = in_kernel.element->kind == DataType::Kind::floating ? "fp64" : byte;
  }
  kernel.signature.push_back({name, type});
}

class Declaration {
 public:
  explicit Declaration(const CompileOptions& options)
      : options_(options),
        items_(manifest::split_text(Text::standalone("--signature", options.signature), ',')) {
    const Text name = Text::standalone("--kernel-name", options.kernel_name);
    const Text file = Text::standalone("path", options.path.filename());
    manifest::VariantSpec declared{.name = {"default", items_.front().location},
                                   .source = {file, name}};
    declared.language = &languages::language_named("triton").syntax;
    declared.grid = expr::parse_list(Text::standalone("--grid", options.grid), expr::Dialect::c);
    if (declared.grid.size() > 3)
      throw wrong_input(declared.grid[3].location, "a grid has three dimensions");
    declared.options = {{{"num_warps", {}}, {.value = int64_t{options.num_warps}}},
                        {{"num_stages", {}}, {.value = int64_t{options.num_stages}}}};
    kernel_ = {.name = {std::string(entry_name), name.location}, .variants = {declared}};
  }

  [[nodiscard]] const manifest::KernelSpec& kernel() const { return kernel_; }

  // The signature gives no names: it follows the kernel's parameters in order.
  void bind(const Strings& names) {
    if (items_.size() > names.size()) {
      throw wrong_input(items_[names.size()].location,
                        fmt::format("`{}` has only {}", options_.kernel_name,
                                    count_of(names.size(), "parameter")),
                        "they are " + join(names, ", "));
    }
    for (size_t i = 0; i < items_.size(); ++i) {
      const Text name{names[i], items_[i].location};
      suffix_ += std::to_string(i);
      if (const std::optional<expr::Value> constant = constant_in(items_[i])) {
        kernel_.variants[0].constants.push_back({name, {.value = *constant}});
        constants_.push_back(expr::to_string(*constant));
        continue;
      }
      add_parameter(name, items_[i], kernel_);
      const Hint hint = kernel_.signature.back().type.hint;
      if (hint != Hint::none) suffix_ += hint == Hint::one ? "c" : "d";
      if (hint == Hint::one) ones_.emplace_back("1");
    }
  }

  // "HASH_SUFFIX".
  [[nodiscard]] std::string tag() const {
    const Strings items = map_to_strings(items_, [](const Text& item) { return item.value; });
    return sha256(join(items, " ") + " " + launch_tag()).substr(0, 8) + "_" + suffix_;
  }

  [[nodiscard]] Specialization specialization(const std::string& name) const {
    Strings with_ones = constants_;
    with_ones.insert(with_ones.end(), ones_.begin(), ones_.end());
    return {name, name + "_" + tag(), join(with_ones, "x") + "_" + launch_tag(),
            join(constants_, "x") + "_" + launch_tag()};
  }

 private:
  [[nodiscard]] std::string launch_tag() const {
    return fmt::format("warps{}xstages{}", options_.num_warps, options_.num_stages);
  }

  const CompileOptions& options_;
  std::vector<Text> items_;
  manifest::KernelSpec kernel_;
  Strings constants_;
  Strings ones_;
  std::string suffix_;
};

std::string header_text(const Specialization& specialization) {
  const std::string& status = spelling_for(specialization).status;
  emit::CodeWriter out;
  out.line("{}", directive_for(specialization));
  out.line("void load_{}(void);", specialization.function);
  out.line("void unload_{}(void);", specialization.function);
  out.line("{} {}({});", status, specialization.function, parameter_list(specialization, false));
  out.line("{} {}({});", status, specialization.general_function(),
           parameter_list(specialization, true));
  return header_around(specialization, out.text());
}

std::string wrapper_text(const Specialization& specialization) {
  const std::string& status = spelling_for(specialization).status;
  const std::string& function = specialization.function;
  const Strings names = emit::c_parameter_names(specialization.parameters);
  Strings converted{"stream"};
  Strings with_ones{"stream"};
  for (size_t i = 0; i < names.size(); ++i) {
    const Parameter& parameter = specialization.parameters[i];
    converted.push_back(parameter.type.is_pointer
                            ? fmt::format("({})(uintptr_t){}", parameter.type.c_name(), names[i])
                            : names[i]);
    with_ones.push_back(parameter.hint == Hint::one ? "1" : names[i]);
  }

  emit::CodeWriter out;
  out.line("void load_{0}(void) {{ (void){0}_load(NULL); }}", function);
  out.line("void unload_{0}(void) {{ {0}_rt_unload(); }}", function);
  out.open("{} {}({})", status, specialization.general_function(),
           parameter_list(specialization, true));
  out.line("return ({})rt_as_driver_status({}_{}({}));", status, function, entry_name,
           join(converted, ", "));
  out.close();
  out.open("{} {}({})", status, function, parameter_list(specialization, false));
  out.line("return {}({});", specialization.general_function(), join(with_ones, ", "));
  out.close();
  return out.text();
}

// Nobody asked for the default targets, so one that the kernel cannot be built for is left out.
void drop_failing_targets(build::Project& project, build::Session& session, Console& console) {
  const exporter::Result trial =
      exporter::build_programs({&project.manifest, project.folder}, session.runner());
  Targets& targets = project.manifest.targets;
  if (trial.failed.size() == targets.size()) return;
  for (const auto& [program, target] : trial.failed) {
    std::erase(targets, target);
    console.report({.message = fmt::format("the kernel does not build for {}, which is left out",
                                           target->name),
                    .hint = fmt::format("--target {} shows why", target->name),
                    .is_warning = true});
  }
}

}  // namespace

void specialize(
    const CompileOptions& options, exporter::Pairing pairing,
    const build::SessionOptions& session_options, Console& console,
    const std::function<void(const build::Project&, build::Session&, const Specialized&)>& take) {
  const std::string name = options.out_name.empty() ? options.kernel_name : options.out_name;
  manifest::check_name(Text::standalone("--out-name", name), "a C function");
  Declaration declaration(options);
  build::Project project{
      fs::weakly_canonical(fs::absolute(options.path).parent_path()), {}, {}, {}};
  project.manifest.targets = targets_of(options.targets);
  build::Session session(project, session_options, console);

  declaration.bind(languages::triton::parameter_names(declaration.kernel().variants[0].source,
                                                      *project.manifest.targets.back(),
                                                      project.folder, session.runner()));
  Specialization specialization = declaration.specialization(name);
  project.manifest.name = specialization.function;
  project.manifest.kernels = {declaration.kernel()};
  if (options.targets.empty()) drop_failing_targets(project, session, console);
  Library library = session.compile_library(pairing);
  library.banner.clear();
  specialization.parameters = library.programs[0].parameters;
  specialization.uses_hip = library.targets[0]->vendor == Target::Vendor::amd;

  take(project, session,
       {std::move(library), header_text(specialization), wrapper_text(specialization),
        declaration.tag()});
}

Strings compile_specialization(const CompileOptions& options,
                               const build::SessionOptions& session_options, Console& console) {
  std::string stem = options.out_stem;
  const auto write = [&](const build::Project& project, build::Session& session,
                         const Specialized& made) {
    const fs::path name = options.out_name.empty() ? options.kernel_name : options.out_name;
    if (stem.empty())
      stem = fs::path(options.out_path.empty() ? name : options.out_path)
                 .replace_extension("." + made.tag);
    // Written even if equal, since a build system takes an old time to mean that there is work
    // left.
    write_file(stem + ".c",
               made.header +
                   emit::emit_standalone_source(made.library, resource_folder("runtime")) +
                   made.wrappers);
    write_file(stem + ".h", made.header);
    if (options.depfile.empty()) return;
    Strings keys;
    for (const auto& [input, role] : session.results().roles()) keys.push_back(input.key());
    const Strings inputs = build::paths_to_watch(keys, project.folder);
    write_file(options.depfile, build::depfile_text(fs::absolute(stem + ".c"), inputs));
  };
  specialize(options, exporter::Pairing::all_targets_together, session_options, console, write);
  return {stem + ".c", stem + ".h"};
}

}  // namespace precast::compat
