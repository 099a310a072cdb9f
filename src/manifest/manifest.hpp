// The contents of precast.toml. Reading it opens no other file and needs no compiler.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "expr/syntax.hpp"
#include "manifest/tensors.hpp"
#include "messages/common.hpp"
#include "program/program.hpp"

namespace precast::manifest {

template <typename Value>
struct Named {
  Text name;
  Value value;
};

// The entries keep the order in which they were written.
template <typename Value>
using Table = std::vector<Named<Value>>;

template <typename Value>
const Named<Value>* find_named(const Table<Value>& table, std::string_view name) {
  for (const Named<Value>& entry : table) {
    if (entry.name.value == name) return &entry;
  }
  return nullptr;
}

// How a manifest declares the kernels of one language.
struct LanguageSyntax {
  std::string name;          // the key that names the source, as in `triton = "kernels.py:scale"`
  Strings keys{};            // the keys that are specific to this language
  Strings required_keys{};   // which of "grid" and "block" must be given
  bool is_python = true;     // false if the source is C++
  bool takes_hints = false;  // such as "a multiple of 16"
  bool infers_signature = false;
  // True if its kernels take tensors and have host code. Their tables are then read as functions.
  bool is_function = false;
  // Its constants are arguments of a function that makes the kernel, so they may have the names of
  // the kernel's own parameters.
  bool has_factory = false;
};
using Languages = std::vector<const LanguageSyntax*>;

// Names a source object: "kernels.py:scale", "package.module:scale" or "bias.cu:ops::bias".
struct Reference {
  Text container;
  Text name;
  bool is_python = true;

  [[nodiscard]] bool is_file() const { return !is_python || container.value.ends_with(".py"); }
  [[nodiscard]] std::string text() const { return container.value + ":" + name.value; }
  // Generated files use this, because the folder may differ from machine to machine.
  [[nodiscard]] std::string text_without_folder() const {
    const std::string whole = text();
    return whole.substr(whole.rfind('/') + 1);
  }
};

struct Constant {
  enum class Kind { value, dtype, object, tuple };

  Kind kind = Kind::value;
  expr::Value value{};
  Text dtype{};
  Reference object{};
  std::vector<Constant> items{};
};

struct DescriptorSpec {
  std::vector<expr::Syntax> shape;
  std::vector<expr::Syntax> strides;  // empty if it is dense
  std::vector<expr::Syntax> block;    // empty if a pre_hook sets it
  bool pads_with_nan = false;
  std::optional<int64_t> swizzle_bytes{};
};

// How a kernel parameter is filled from the C parameters.
struct Binding {
  enum class Kind { value, constant, tuple, descriptor };

  Kind kind = Kind::value;
  expr::Syntax value{};  // for a descriptor, this is its base pointer
  std::optional<TypeSpec> type{};
  Constant constant{};
  std::vector<Binding> items{};
  Strings fields{};  // the field names, if it is a named tuple
  DescriptorSpec descriptor{};
};

struct CudaSpec {
  std::vector<expr::Syntax> block{};
  std::optional<expr::Syntax> shared_bytes{};
  std::vector<Text> include_folders{};
  std::map<std::string, std::string> definitions{};
  Strings flags{};
};

using SearchRow = Table<expr::Value>;

// One variant that a manifest declares, including the keys that it inherits from its kernel.
struct VariantSpec {
  Text name;
  Reference source{};
  const LanguageSyntax* language = nullptr;
  std::optional<expr::Syntax> when{};
  std::optional<Targets> targets{};
  std::vector<expr::Syntax> grid{};
  Table<Constant> constants{};  // includes the names in `none`
  Table<expr::Syntax> derived{};
  Table<Binding> bindings{};
  Table<expr::Syntax> sizes{};
  Table<expr::Syntax> options{};
  Table<Constant> literal_options{};  // strings and tuples, which are not expressions
  Strings skipped_hooks{};
  std::vector<Text> at_run_time{};  // tl.constexpr parameters that may get a run-time value
  CudaSpec cuda{};
  std::optional<int64_t> sm_count{};            // overrides the count that TileLang code sees
  std::vector<SearchRow> search{};              // the first row is already applied
  std::optional<messages::Constants> config{};  // the one autotune configuration to use
  // A tuned variant comes from the tuning file, and the build may drop it.
  bool is_tuned = false;
};

// One entry of `specialize`. Each row has one value for each name.
struct Axis {
  std::vector<Text> names;
  std::vector<std::vector<expr::Value>> rows;
};

using TypeTable = Table<std::vector<const DataType*>>;

struct Example {
  Location location;
  Table<expr::Value> values;

  [[nodiscard]] std::map<std::string, int64_t> integers() const {
    std::map<std::string, int64_t> found;
    for (const auto& [name, value] : values) {
      if (const auto* integer = std::get_if<int64_t>(&value)) found[name.value] = *integer;
    }
    return found;
  }
};

struct TestSpec {
  std::optional<Reference> inputs{};
  std::optional<Text> saved_inputs{};  // a file of `precast record`, in place of `inputs`
  std::optional<Reference> reference{};
  std::optional<double> tolerance{};
  // The memory traffic and the arithmetic of one call, for `precast bench`.
  std::optional<expr::Syntax> bytes{};
  std::optional<expr::Syntax> flops{};
};

struct KernelSpec {
  Text name;
  std::vector<ParameterSpec> signature{};
  std::vector<ParameterSpec> host{};
  TypeTable types{};
  std::vector<Axis> axes{};
  std::optional<expr::Syntax> requirement{};
  std::string requirement_text{};
  bool declares_variants = false;
  // If this is set, `signature` is empty until it has been read from the kernel itself.
  bool infers_signature = false;
  std::vector<VariantSpec> variants{};  // never empty
  std::vector<Example> examples{};
  TestSpec test{};
};

// An entry of `dims`. Both ends are included.
struct Extent {
  int64_t low;
  int64_t high;
  std::vector<int64_t> values{};  // sorted; empty if every value in the range is allowed
};

struct Replacement {
  Reference helper;
  std::vector<Text> inputs;
};

// A Python variable that keeps a tensor between calls, and the `mut` input that takes its place.
struct BoundState {
  Reference variable;  // has no container if its name starts with `self`
  Text input;
};

// The class of a Python argument that has members. It has no container if it is built in.
using ClassName = Reference;

struct OperatorSpec;

struct ModelSpec {
  Text name;
  std::string handle_type;           // in C
  std::optional<Text> pretrained{};  // a folder or a hub's name; if not set, `python` is
  Reference python{};
  std::string revision = "main";
  std::string class_name{};
  const DataType* type = nullptr;  // null for as it is stored
  std::optional<Text> checkpoint{};
  bool generates_text = false;
  std::string quantization{};
  bool runs_its_own_code = false;
  std::vector<int64_t> probe_sizes{};  // only in the copy that check/first_difference.hpp makes

  // These come from other files, and are filled in by build/models.hpp.
  std::string config{};
  std::map<std::string, std::string> code{};  // by file name, if it runs its own
  std::string checkpoint_path{};
  ModelSizes sizes{};  // which the signatures of a text model name; until then, each is 1
};

struct FunctionSpec {
  Text name;
  Reference source;
  std::vector<ArgumentSpec> inputs;
  Table<Constant> constants;  // includes the names in `none`
  Table<Constant> init;
  std::vector<ArgumentSpec> weights{};
  std::vector<ArgumentSpec> results{};
  Table<Extent> extents{};
  std::vector<Example> examples{};
  std::vector<Replacement> replacements{};
  std::vector<BoundState> state{};
  std::vector<Reference> scratch{};  // Python variables, in which `*` matches any name
  Table<ClassName> classes{};        // by the argument's path
  std::vector<std::shared_ptr<const OperatorSpec>> operators{};  // all those of the manifest
  std::shared_ptr<ModelSpec> model{};                            // if it is a method
  std::string method{};
  Table<Table<Constant>> configs{};  // by kernel
  Table<std::vector<SearchRow>> search{};
  Table<std::vector<Text>> at_run_time{};  // by kernel, as in VariantSpec
  TypeTable types{};
  std::optional<Targets> targets{};
  std::optional<expr::Syntax> requirement{};
  size_t most_variants = 256;
  bool fuses = false;             // whether its PyTorch operations are compiled into kernels
  bool allows_tf32 = false;       // in the fp32 products and convolutions of those kernels
  bool overlaps_launches = true;  // of those kernels, where the target can
  std::vector<Text> templates{};
  TestSpec test{};

  // Returns the arguments that are C parameters, in order.
  [[nodiscard]] std::vector<const ArgumentSpec*> c_arguments() const;
  [[nodiscard]] const ArgumentSpec* find_input(std::string_view wanted) const;
  [[nodiscard]] bool is_output(const ArgumentSpec& argument) const;
};

// What runs in place of one of PyTorch's compiled operators: a Python function, one of the
// manifest's kernels, or else a callback.
struct OperatorSpec {
  Text qualified_name;
  FunctionSpec interface;  // its name, signature, results and constants
  std::optional<Reference> python{};
  std::optional<Text> kernel{};  // an entry point
  std::string kernel_table{};    // the table that declares it
  Program operands{};  // its parameters are the inputs, the results, and then the dimensions
  std::vector<Parameter> callee_parameters{};  // each has the name of an operand

  [[nodiscard]] bool is_callback() const { return !python && !kernel; }
};

struct BackendSpec {
  Text name;
  Text script;
  Text output;
  std::vector<Text> sources;
  Table<const Target*> targets{};
  std::optional<Named<const Target*>> default_target{};
  std::optional<Named<int>> least_capability{};
  std::vector<Text> symbols{};
  std::optional<Named<int64_t>> abi_version{};  // named after the symbol that exports it
  double seconds = 1800;
  Text status{"experimental", {}};
  std::optional<Text> test{};
  std::optional<double> tolerance{};
};

struct PythonSpec {
  std::vector<Text> path{};
  std::map<std::string, std::string> environment{};
  Strings preloaded{};  // modules
};

struct Manifest {
  std::string name;
  int abi_version = 1;
  Targets targets{};
  PythonSpec python{};
  std::vector<KernelSpec> kernels{};
  std::vector<FunctionSpec> functions{};
  std::vector<BackendSpec> backends{};
  const Target* default_target = nullptr;
  Strings notice{};
  Strings bindings{};
  std::vector<std::shared_ptr<const OperatorSpec>> operators{};
  std::vector<std::shared_ptr<ModelSpec>> models{};  // their methods are among the functions

  [[nodiscard]] std::vector<Program> callbacks() const;
  [[nodiscard]] bool has_library() const { return !kernels.empty() || !functions.empty(); }
  // Returns the opening comment of a generated file: the notice, and then these lines.
  [[nodiscard]] Strings banner(const Strings& lines = {
                                   "Generated by Precast from precast.toml; do not edit."}) const;
  // Returns every source that a kernel or function names.
  [[nodiscard]] std::vector<const Reference*> references() const;
};

// Splits a notice into lines, replaces control characters with spaces and trims each line's end.
Strings notice_lines(const Text& text);

constexpr size_t largest_manifest_mebibytes = 32;

// Throws an Error that lists the problems of every table.
Manifest read_manifest(SourceFile file, const Languages& languages);

struct Node;
// Reads only `[library]` and `[python]`, for a manifest whose other tables may not be complete.
Manifest read_settings(const Node& document);

}  // namespace precast::manifest
