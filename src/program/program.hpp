// The Program. Every exporter produces one, and dispatch, emission and reports read nothing else.
//
// A Program is an entry point's parameters and, for each target, variants in order of preference.
// The first variant whose guard holds runs its steps. Expressions see the parameters, the device
// facts and the variant's temporaries.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "expr/expr.hpp"
#include "program/target.hpp"
#include "program/types.hpp"

namespace precast {

using expr::Expr;
using expr::Exprs;

enum class Hint { none, multiple_of_16, one };

// A function's tensor, as the manifest declares it.
struct Layout {
  Exprs sizes;
  Exprs strides;  // in elements; empty if it is dense
  bool is_output = false;
};

// A value that the library reads from a host array, or from a model's handle, when it is called.
struct HostReading {
  std::string array;
  std::string kind;  // "max", "min", "sum", "last", "max_step" or an index; or "weights"
};

struct Parameter {
  std::string name;
  ValueType type;
  Hint hint = Hint::none;
  bool is_optional = false;
  std::vector<int64_t> choices{};  // the only values accepted, if it picks a specialisation
  bool is_dimension = false;       // of a function's tensors
  std::string note{};              // shown in the header in place of its type
  std::optional<Expr> extent{};    // the bytes that a function's tensor spans
  std::optional<Layout> layout{};
  std::optional<Expr> host_length{};  // set if it is an array on the host
  std::string handle_type{};          // as in "ops_net", if it is a model's handle
  // A reading is not a C parameter. Readings come after all those that are.
  std::optional<HostReading> reading{};

  [[nodiscard]] expr::Variable variable() const;
};

// The properties of the device that expressions may use: `sm_count` and `shared_memory`.
const Exprs& device_facts();
const Expr& device_sm_count();
const Expr& device_shared_memory();

// One compiled GPU function.
struct Kernel {
  std::string function;
  const Target* target = nullptr;
  std::string image;
  std::string digest{};  // of the image
  std::array<uint32_t, 3> block{1, 1, 1};
  std::array<uint32_t, 3> cluster{1, 1, 1};
  uint32_t shared_bytes = 0;
  uint32_t registers = 0;
  bool is_cooperative = false;
  bool is_dependent_launch = false;
  // True if it accesses memory that its IR does not trace back to an argument.
  bool has_hidden_accesses = false;
  Strings generators{};  // such as "triton 3.6.0"
  // The source and arguments that it was compiled from, as JSON. A worker needs them to run the
  // kernel on the CPU. Empty if that is not possible.
  std::string recipe{};

  // The names of its flags in the runtime's kernel table, such as "RT_COOPERATIVE".
  [[nodiscard]] Strings launch_flags() const;
};

// A number, a pointer, or None for a null pointer.
struct ValueArgument {
  std::string name;
  ValueType type;
  Expr value;
};

// A CUtensorMap. Dimensions run from the outermost, as in Python.
struct TensorMapArgument {
  std::string name;
  Expr base;
  Exprs shape;
  Exprs stride_bytes;
  std::vector<uint32_t> box;
  // CUDA's own enumerators.
  int data_type = 0;
  int swizzle = 0;
  int fill = 0;
};

// A struct that is passed by value. Its padding is zero.
struct StructArgument {
  struct Field {
    uint32_t offset = 0;
    ValueArgument value;
  };

  std::string name;
  uint32_t bytes;
  uint32_t alignment;
  std::vector<Field> fields;  // those of nested structs and arrays too
};

using Argument = std::variant<ValueArgument, TensorMapArgument, StructArgument>;

// A call that fails this check returns the status "invalid argument".
struct Check {
  std::string subject;
  Expr value;
  int64_t lowest = 0;
  int64_t highest = std::numeric_limits<int64_t>::max();
  bool wants_multiple_of_16 = false;  // instead of a range
};

// The least that a generated kernel must do, for reports.
struct KernelWork {
  Expr bytes;
  Expr flops;
  Strings lines;  // of the user's code that it comes from
};

struct Launch {
  std::shared_ptr<const Kernel> kernel;
  std::array<Expr, 3> grid;  // in clusters
  std::vector<Argument> arguments{};
  std::vector<Check> checks{};      // in addition to those of the arguments' types
  std::string settings{};           // its constants and options, for reports
  std::vector<size_t> only_read{};  // indices of the pointers that it never writes through
  std::shared_ptr<const KernelWork> work{};
  Strings written{};  // the buffers that its IR shows a write to, even if it has hidden accesses
  // If it starts early, it uses no temporary until the step before it has ended.
  bool waits_first = false;
};

struct Fill {
  Expr address;
  Expr count;
  uint32_t element_bytes = 1;  // 1, 2 or 4
  uint32_t pattern = 0;
};

struct Copy {
  Expr to;
  Expr from;
  Expr bytes;
};

// Runs a callback of the application's, or another entry point of this library, on the stream.
struct Call {
  std::string callee;
  bool is_callback = false;
  std::vector<ValueArgument> arguments{};
};

// Read a Step or an Argument with `match` (base/match.hpp), and name every alternative. A new
// alternative then fails to compile wherever it is not handled.
using Step = std::variant<Launch, Fill, Copy, Call>;

// Device memory that lasts for one call, aligned to 256 bytes.
struct Temporary {
  std::string name;
  Expr bytes;
  // It is placed after the end of each of these earlier temporaries. If the workspace has not been
  // planned, it is placed after the previous temporary.
  std::optional<std::vector<size_t>> below{};
  bool is_in_table = false;  // a table of pointers has its address, so it lasts until the last step

  [[nodiscard]] Expr address() const;
};

struct Variant {
  std::string name;
  Exprs guard{};
  // The previous variant differs from this one only by its hints. A call that takes this variant
  // is therefore counted as a missed hint.
  bool is_behind_hints = false;
  std::vector<Temporary> temporaries{};
  std::vector<Step> steps{};
  // If not empty, the variant has no steps, and this is why its calls return 1002.
  std::string refusal{};

  [[nodiscard]] std::string settings() const;
};

struct DroppedVariant {
  std::string name;
  const Target* target;
  std::string reason;
};

struct Program {
  std::string name;  // without the library's prefix
  std::vector<Parameter> parameters{};
  Strings description{};  // lines for the header, from the manifest alone
  std::map<const Target*, std::vector<Variant>> variants{};
  std::vector<DroppedVariant> dropped{};
  bool is_function = false;  // a function takes a workspace, and can be bound
  Exprs domain{};            // the conditions that all variants share

  [[nodiscard]] const Parameter* find_parameter(const std::string& wanted) const;
  [[nodiscard]] std::vector<Parameter> c_parameters() const;
  [[nodiscard]] bool has_host_arrays() const;
  [[nodiscard]] bool is_method() const {
    return !parameters.empty() && !parameters[0].handle_type.empty();
  }
  // Only the library itself calls such a Program. The name of no entry point starts this way.
  [[nodiscard]] bool is_internal() const { return name.starts_with("rt_"); }
  [[nodiscard]] bool depends_only_on_dimensions(const Expr& e) const;
};

struct ModelWeight {
  Strings names;  // that a checkpoint may have for it, the best first
  const DataType* type;
  std::vector<int64_t> sizes;
  int64_t offset;
  size_t
      job;  // if this is not 0, it is a source of that job, and its offset is in the staging buffer
};

// Numbers that the header gives the caller, by name.
using ModelSizes = std::map<std::string, int64_t>;

// The weights of an open model are in one allocation. Its methods are Programs.
struct Model {
  std::string name;
  ModelSizes sizes{};
  std::vector<ModelWeight> weights{};
  int64_t bytes = 0;
  // `open` copies the sources of each job to a staging buffer, and runs that job's variant of the
  // preparing Program. Jobs are numbered from 1.
  size_t job_count = 0;
  int64_t staging_bytes = 0;
};

inline std::string preparing_name(const std::string& model) { return "rt_prepare_" + model; }
constexpr const char* staging_parameter = "staging";

// The pointer by which a method's steps reach that allocation. It is aligned to 256 bytes.
constexpr const char* weights_parameter = "model_weights";

struct Library {
  std::string name;
  int abi_version = 1;
  Targets targets{};
  std::vector<Program> programs{};
  bool is_built_off = false;         // it has no kernels, so every call runs its fallback
  Strings banner{};                  // the comment that opens each generated file
  Strings bindings{};                // the other languages to write bindings for
  std::vector<Program> callbacks{};  // only their names, parameters and descriptions
  std::vector<Model> models{};

  [[nodiscard]] bool has_functions() const {
    return std::any_of(programs.begin(), programs.end(),
                       [](const Program& p) { return p.is_function; });
  }
  [[nodiscard]] std::string symbol(const Program& program) const {
    return name + "_" + program.name;
  }
};

std::vector<const Launch*> launches_of(const Variant& variant);
std::vector<const Call*> calls_of(const Variant& variant);
// The kernel of every launch. A kernel may appear more than once.
std::vector<const Kernel*> kernels_of(const Library& library);

}  // namespace precast
