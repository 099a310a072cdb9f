// What precast.toml declares. Reading it touches no other file and needs no compiler.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "expr/syntax.hpp"
#include "manifest/signature.hpp"

namespace precast::manifest {

template <typename Value>
struct Named {
  Text name;
  Value value;
};

// In written order.
template <typename Value>
using Table = std::vector<Named<Value>>;

template <typename Value>
const Named<Value>* find_named(const Table<Value>& table, std::string_view name) {
  for (const Named<Value>& entry : table) {
    if (entry.name.value == name) return &entry;
  }
  return nullptr;
}

// "kernels.py:scale" or "package.module:scale".
struct Reference {
  Text container;
  Text name;

  [[nodiscard]] bool is_file() const { return container.value.ends_with(".py"); }
  [[nodiscard]] std::string text() const { return container.value + ":" + name.value; }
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
  expr::Syntax value{};  // of a descriptor, its base
  std::optional<TypeSpec> type{};
  Constant constant{};
  std::vector<Binding> items{};
  Strings fields{};  // of a named tuple
  DescriptorSpec descriptor{};
};

// One declared variant, with all that it inherits.
struct Recipe {
  Text name;
  Reference source{};
  std::optional<expr::Syntax> when{};
  std::optional<Targets> targets{};
  std::vector<expr::Syntax> grid{};
  Table<Constant> constants{};  // those from `none` too
  Table<expr::Syntax> derived{};
  Table<Binding> bindings{};
  Table<expr::Syntax> sizes{};
  Table<expr::Syntax> options{};
  Table<Constant> literal_options{};  // strings and tuples, which are not expressions
  Strings skipped_hooks{};
};

// One entry of `specialize`: the values that its names take together.
struct Axis {
  std::vector<Text> names;
  std::vector<std::vector<expr::Value>> rows;
};

struct KernelSpec {
  Text name;
  std::vector<ParameterSpec> signature{};
  std::vector<ParameterSpec> host{};
  Table<std::vector<const DataType*>> types{};
  std::vector<Axis> axes{};
  std::optional<expr::Syntax> requirement{};
  std::string requirement_text{};
  bool declares_variants = false;
  std::vector<Recipe> recipes{};  // never empty
};

struct PythonSpec {
  std::vector<Text> path{};
  std::map<std::string, std::string> environment{};
};

struct Manifest {
  std::string name;
  int abi_version = 1;
  Targets targets{};
  PythonSpec python{};
  std::vector<KernelSpec> kernels{};
};

// Throws an Error that lists the problems of every kernel.
Manifest read_manifest(SourceFile file);

}  // namespace precast::manifest
