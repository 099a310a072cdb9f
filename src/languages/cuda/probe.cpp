#include "languages/cuda/probe.hpp"

#include <cxxabi.h>
#include <fmt/format.h>

#include <cmath>
#include <memory>

#include "binary/kernel_facts.hpp"
#include "languages/constants.hpp"
#include "manifest/read_cuda.hpp"

namespace precast::languages::cuda {
namespace {

struct CxxType {
  std::string_view name;
  std::string_view spelling;
  std::string_view header{};
};

// A type's number is its position in this list, counting from 1.
constexpr std::array<CxxType, 15> cxx_types{{
    {"i1", "bool"},
    {"i8", "int8_t"},
    {"i16", "int16_t"},
    {"i32", "int32_t"},
    {"i64", "int64_t"},
    {"u8", "uint8_t"},
    {"u16", "uint16_t"},
    {"u32", "uint32_t"},
    {"u64", "uint64_t"},
    {"fp32", "float"},
    {"fp64", "double"},
    {"fp16", "__half", "cuda_fp16.h"},
    {"bf16", "__nv_bfloat16", "cuda_bf16.h"},
    {"fp8e4nv", "__nv_fp8_e4m3", "cuda_fp8.h"},
    {"fp8e5", "__nv_fp8_e5m2", "cuda_fp8.h"},
}};

// A code is alignment * 1000 + is_const * 200 + is_pointer * 100 + the type's number.
constexpr std::string_view probe_text = R"(
template <class T> constexpr int precast_type() {
  if constexpr (std::is_enum_v<T>) {
    return precast_type<std::underlying_type_t<T>>();
  } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    return (std::is_signed_v<T> ? 2 : 6) + (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
  } else {
    return precast_listed<T>;
  }
}
template <class T, class = void> constexpr int precast_alignment = 1;
template <class T> constexpr int precast_alignment<T, std::enable_if_t<!std::is_void_v<T>, decltype(void(sizeof(T)))>> = alignof(T);
template <class P, class T = std::remove_pointer_t<P>> constexpr int precast_code =
    precast_alignment<T> * 1000 + std::is_const_v<T> * 200 + std::is_pointer_v<P> * 100 + precast_type<std::remove_cv_t<T>>();
template <auto* Kernel, int... Codes> __global__ void precast_marker() {}
template <auto* Kernel, class... P> void* precast_mark(void (*)(P...)) {
  return (void*)&precast_marker<Kernel, -1, precast_code<P>...>;
}
)";

std::string template_argument(const std::string& name, const messages::Constant& constant,
                              std::string& includes) {
  if (std::holds_alternative<bool>(constant) || std::holds_alternative<int64_t>(constant))
    return to_text(messages::encode(constant));
  const auto* text = std::get_if<std::string>(&constant);
  if (text != nullptr && manifest::is_qualified_name(*text)) return *text;
  const auto* dtype = std::get_if<messages::DType>(&constant);
  for (const CxxType& type : cxx_types) {
    if (dtype == nullptr || dtype->name != type.name) continue;
    if (!type.header.empty()) includes += fmt::format("#include <{}>\n", type.header);
    return std::string(type.spelling);
  }
  throw failure(fmt::format("`{}` is {}, which cannot be a template's argument", name,
                            constant_text(constant)),
                "give an integer, a boolean, a dtype, or a C++ name as a string");
}

std::string demangled(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> text(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                               : nullptr,
      &std::free);
  return text ? text.get() : symbol;
}

}  // namespace

messages::cuda::Parameter decode_parameter(const std::string& name, int code) {
  messages::cuda::Parameter parameter{.name = name,
                                      .type = {},
                                      .is_pointer = code / 100 % 2 == 1,
                                      .is_const = code % 1000 >= 200,
                                      .alignment = code / 1000};
  if (const auto number = static_cast<size_t>(code % 100); number > 0)
    parameter.type = cxx_types.at(number - 1).name;
  return parameter;
}

std::string probe_source(const std::string& name, const Declaration& declaration,
                         const messages::Constants& constants, const StructShapes& structs) {
  std::string text = "#include <cstdint>\n#include <type_traits>\n";
  Strings arguments;
  size_t given = 0;
  for (const DeclaredParameter& parameter : declaration.template_parameters) {
    const bool is_given = constants.contains(parameter.name);
    arguments.push_back(is_given
                            ? template_argument(parameter.name, constants.at(parameter.name), text)
                            : parameter.default_value);
    if (is_given) given = arguments.size();
  }
  arguments.resize(given);

  text += "template <class T> constexpr int precast_listed = 0;\n";
  for (size_t i = 0; i < cxx_types.size(); ++i) {
    const CxxType& type = cxx_types.at(i);
    if (!type.header.empty()) text += fmt::format("struct {};\n", type.spelling);
    text +=
        fmt::format("template <> constexpr int precast_listed<{}> = {};\n", type.spelling, i + 1);
  }
  const std::string kernel = declaration.template_parameters.empty()
                                 ? name
                                 : fmt::format("{}<{}>", name, join(arguments, ", "));
  return text + std::string(probe_text) +
         fmt::format("void* precast_uses[] = {{precast_mark<&{0}>(&{0}), (void*)&{0}}};\n",
                     kernel) +
         struct_probe_source(kernel, declaration, structs);
}

messages::cuda::CompiledKernel read_probe(std::string_view cubin, const Declaration& declaration) {
  constexpr std::string_view opening = "void precast_marker<&";
  constexpr std::string_view divider = ", -1";
  const Strings symbols = binary::functions_of_cubin(binary::Elf(cubin));
  const Strings names = map_to_strings(symbols, demangled);
  const auto marker = std::find_if(names.begin(), names.end(), [&](const std::string& name) {
    return name.starts_with(opening);
  });
  if (marker == names.end()) throw failure("nvcc did not say what its parameters are");

  const size_t end = marker->rfind(divider);
  std::string kernel = marker->substr(opening.size(), end - opening.size());
  if (kernel.starts_with('(') && kernel.ends_with(')'))
    kernel = kernel.substr(1, kernel.size() - 2);
  Strings found;
  for (size_t i = 0; i < names.size(); ++i) {
    // Either name may lack its parameter list: an extern "C" symbol has none, and nor does a name
    // in a namespace.
    if (names[i] == kernel || names[i].starts_with(kernel + "(") ||
        kernel.starts_with(names[i] + "("))
      found.push_back(symbols[i]);
  }
  const Strings codes = split(marker->substr(end + 1), ',');
  if (found.size() != 1 || codes.size() != declaration.parameters.size() + 1) {
    throw failure("its parameters cannot be read from its declaration",
                  "give it plain named parameters, and no pack", kernel);
  }
  std::vector<messages::cuda::Parameter> parameters;
  for (size_t i = 1; i < codes.size(); ++i)
    parameters.push_back(decode_parameter(declaration.parameters[i - 1].name, std::stoi(codes[i])));
  return {found.front(), parameters, {}, {}, {}};
}

}  // namespace precast::languages::cuda
