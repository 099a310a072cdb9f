// Fuzz targets for text that people write: expressions, signatures, manifests and CUDA
// declarations.
#include <set>

#include "emit/c/code.hpp"
#include "emit/c/header.hpp"
#include "expr/evaluate.hpp"
#include "expr/print.hpp"
#include "expr/reasoning.hpp"
#include "languages/cuda/declaration.hpp"
#include "manifest/entry_points.hpp"
#include "manifest/search.hpp"
#include "targets.hpp"

namespace precast::fuzz {
namespace {

// Accepts any name. The first letter gives the variable's type.
expr::Scope scope_for(const expr::Syntax& syntax) {
  expr::Scope scope;
  for (const std::string& name : expr::names_in(syntax)) {
    expr::Variable variable{.name = name, .is_u64 = name[0] == 'u', .may_be_null = name[0] == 'p'};
    if (name[0] == 'p') variable.type = expr::Type::pointer;
    if (name[0] == 'f') variable.type = expr::Type::real;
    if (name[0] == 'b') variable.type = expr::Type::boolean;
    scope[name] = Expr::of(variable);
  }
  return scope;
}

void check_reasoning(const Expr& e, int64_t number) {
  expr::Values values;
  for (const expr::Variable& variable : expr::variables_in(e)) {
    expr::Value& value = values[variable.name] = number;
    if (variable.type == expr::Type::real) value = static_cast<double>(number) / 4;
    if (variable.type == expr::Type::boolean) value = number > 0;
  }
  const expr::Evaluation evaluation = expr::evaluate(e, values);
  if (!evaluation.fault.empty()) return require(expr::can_fault(e), "a fault is foreseen");
  if (evaluation.value == expr::Value(true)) require(expr::can_hold({e}), "what holds can hold");
  if (e.type() != expr::Type::integer) return;
  const expr::Range range = expr::range_under(e, {});
  const int64_t value = std::get<int64_t>(evaluation.value);
  require(range.low <= value && value <= range.high, "a value lies in its range");
}

std::string check_expression(const expr::Syntax& syntax) {
  const expr::Scope scope = scope_for(syntax);
  const Expr e = expr::resolve(syntax, scope);
  for (const int64_t number : {INT64_MIN, int64_t{-3}, int64_t{0}, int64_t{48}, INT64_MAX})
    check_reasoning(e, number);
  // Printing adds brackets, so a text near the nesting limit may exceed it once it is printed.
  if (syntax.height > 60 || e.type() == expr::Type::string) return "deep";
  Expr again;
  Diagnostics problems;
  problems.attempt(
      [&] { again = expr::resolve(expr::parse_printed(Text::standalone("", e.text())), scope); });
  require(e.text().size() > 8000 || (!problems.has_failed() && again == e),
          e.text() + " reads back");
  return std::to_string(static_cast<int>(e.op())) + expr::describe(e.type());
}

std::string type_text(const manifest::TypeSpec& type) {
  const std::array<const char*, 3> hints{":any", ":16", ":1"};
  return fmt::format("{}{}{}{}{}", type.is_pointer ? "*" : "", type.is_const ? "const " : "",
                     type.element.value, hints.at(static_cast<size_t>(type.hint)),
                     type.is_optional ? "?" : "");
}

std::string signature_text(const std::string& text) {
  const auto entry = [](const auto& each) { return each.name.value + ":" + type_text(each.type); };
  return join(map_to_strings(manifest::parse_signature(Text::standalone("", text)), entry), ",");
}

std::string header_for(const std::string& text) {
  // Linking the real languages would pull in the whole tool. These have the same keys.
  static const manifest::LanguageSyntax triton{
      "triton",
      concatenate({{"grid", "sizes", "options", "skip_hooks"}, manifest::option_keys()}),
      {"grid"},
      true,
      true};
  static const manifest::LanguageSyntax tilelang{
      .name = "tilelang", .keys = {"sm_count"}, .infers_signature = true};
  static const manifest::LanguageSyntax cuda{
      "cuda",
      {"grid", "block", "shared", "include_dirs", "defines", "nvcc_flags"},
      {"grid", "block"},
      false};
  const manifest::Manifest read =
      manifest::read_manifest({"precast.toml", text}, {&triton, &tilelang, &cuda});
  Library library{read.name, read.abi_version, read.targets, {}, true, read.banner()};
  for (const manifest::EntryPoint& entry : manifest::list_entry_points(read)) {
    const Strings names = emit::c_parameter_names(entry.program.parameters);
    require(std::all_of(names.begin(), names.end(), is_identifier) &&
                std::set(names.begin(), names.end()).size() == names.size(),
            "C parameters have names, each its own");
    library.programs.push_back(entry.program);
  }
  return emit::emit_header(library);
}

}  // namespace

std::string expression(const std::string& input) {
  const Text text = Text::standalone("grid", input);
  std::string summary;
  Diagnostics().attempt([&] { summary = check_expression(expr::parse(text, expr::Dialect::c)); });
  for (const expr::Syntax& syntax : expr::parse_list(text)) summary = check_expression(syntax);
  return summary;
}

std::string signature(const std::string& input) {
  if (input.find('[') != std::string::npos) {
    const auto arguments = manifest::parse_arguments(Text::standalone("signature", input));
    for (const manifest::ArgumentSpec& argument : arguments) {
      require(is_identifier(argument.name.value), "an argument has a name");
      require(argument.strides.empty() || argument.strides.size() == argument.sizes.size(),
              "a tensor has a stride for each size");
    }
    return count_of(arguments.size(), "argument");
  }
  const std::string printed = signature_text(input);
  std::string again;
  Diagnostics().attempt([&] { again = signature_text(printed); });
  require(again == printed, printed + " reads back");
  return std::to_string(printed.size());
}

std::string whole_manifest(const std::string& input) {
  const std::string header = header_for(input);
  if (input.find_first_of("\r\xEF") == std::string::npos) {
    std::string from_windows;
    Diagnostics().attempt(
        [&] { from_windows = header_for("\xEF\xBB\xBF" + replace_all(input, "\n", "\r\n")); });
    require(from_windows == header, "a byte order mark and CRLF change nothing");
  }
  return std::to_string(header.size());
}

std::string cuda_declarations(const std::string& input) {
  std::string summary;
  for (const languages::cuda::Declaration& kernel : languages::cuda::find_kernels(input)) {
    require(is_identifier(kernel.name), "a kernel has a name");
    for (const languages::cuda::DeclaredParameter& parameter : kernel.parameters)
      require(input.find(parameter.name) != std::string::npos, "a parameter is from the source");
    summary += fmt::format("{}<{}>", kernel.parameters.size(), kernel.template_parameters.size());
  }
  return summary;
}

}  // namespace precast::fuzz
