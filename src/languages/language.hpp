// What the exporters know of a kernel language. docs/adding-a-language.md walks through an example.
//
// A language turns a `[kernel]` table, or a call in a traced function, into a KernelCall. From
// there on, both take the same road: compile the call, and lower it to launches.
#pragma once

#include <functional>
#include <span>

#include "languages/call.hpp"
#include "languages/images.hpp"
#include "languages/python_source.hpp"
#include "messages/trace.hpp"
#include "worker/jobs.hpp"

namespace precast::languages {

// The answers to the jobs that compile one kernel. Any number of calls can share it.
class Compiled {
 public:
  worker::Answer answer;
  worker::Answer second_answer{};  // if there was a second job

  // Null if both have succeeded.
  [[nodiscard]] const messages::Problem* problem() const;
  // Calls `load` only the first time that it is asked for this function.
  const LoadedKernel& kernel(const std::string& function,
                             const std::function<LoadedKernel()>& load) const;

 private:
  mutable std::map<std::string, LoadedKernel> kernels_;
};

// What a compiled call does.
struct Lowered {
  struct Part {
    Launch launch;
    Exprs assumptions{};  // that its code makes about a call, such as aligned pointers
  };
  struct Write {
    const CallArgument* argument;
    std::string name;
    std::string operation;
  };

  std::vector<Part> parts{};
  uint32_t shared_bytes = 0;    // the most that a launch needs
  std::string excess{};         // the limit of the target that it exceeds, or empty
  std::vector<Write> writes{};  // through its arguments, if the language has not checked them
};

// A kernel with all that is fixed at build time: its target, its constants and its options.
class ConfiguredKernel {
 public:
  ConfiguredKernel() = default;
  ConfiguredKernel(const ConfiguredKernel&) = delete;
  ConfiguredKernel& operator=(const ConfiguredKernel&) = delete;
  virtual ~ConfiguredKernel() = default;

  // The binary may count on every hint that the arguments have.
  [[nodiscard]] virtual worker::Job compile_job(const Arguments& arguments) const = 0;
  // For a language that compiles in two stages. It is asked only if the first has succeeded.
  [[nodiscard]] virtual std::optional<worker::Job> second_job(const worker::Answer& first) const;
  // Each launch must have been checked against its binary. Any memory that the launches need goes
  // into the variant's temporaries. Throws Error.
  [[nodiscard]] virtual Lowered lower(const Compiled& compiled, const Arguments& arguments,
                                      Variant& variant) const = 0;

  // Calls with equal keys share one binary. By default it is the text of the job's request.
  [[nodiscard]] virtual std::string binary_key(const Arguments& arguments) const;
  // Takes away the hints that the kernel will not use. By default that is all of them.
  virtual void limit_hints(Arguments& arguments) const;
  // May add which kernel a failed job was for, and where the user's code for it is.
  [[nodiscard]] virtual messages::Problem explain(messages::Problem problem) const;
};

struct KernelCall {
  std::shared_ptr<const ConfiguredKernel> kernel;
  Arguments arguments{};
};

// One declared variant of a `[kernel]`, on one target.
struct DeclaredKernel {
  const manifest::EntryPoint* entry;
  const manifest::VariantSpec* spec;
  const Target* target;
  fs::path project;
  std::span<const Call> calls{};  // one for each case
  worker::Answer description{};   // the answer to `describe_job`, if there is such a job

  [[nodiscard]] FailureContext failure_context() const;
};

// What a `[kernel]` does for the calls that meet the conditions.
struct GuardedCall {
  Exprs conditions;
  KernelCall call;
  std::vector<Fill> fills{};  // before the call
};

// Gives the calls of one autotune configuration, and may add warnings. Throws Error.
using Configuration = std::function<std::vector<GuardedCall>(Diagnostics&)>;
// In order of preference. The first that fits the target is used.
using Configurations = std::vector<Configuration>;

// A kernel call in a traced function.
struct TracedCall {
  std::shared_ptr<const messages::trace::KernelCall> step;
  std::shared_ptr<const messages::trace::Request> request;  // with which a job can trace again
  const Target* target;
  std::function<Expr(const std::string&)> read;  // parses an expression; not to be kept
};

// Source that Precast has generated, for a function with `fuse = true`.
struct GeneratedKernel {
  std::string name;
  std::string text;
  Strings parameters;
  messages::Constants options;
  Strings grid;
};

struct InferredParameter {
  std::string name;
  ValueType type;
  std::string note;  // for the header
};

// Every member may throw Error.
class Language {
 public:
  Language(std::string its_title, manifest::LanguageSyntax its_syntax)
      : title(std::move(its_title)), syntax(std::move(its_syntax)) {}
  Language(const Language&) = delete;
  Language& operator=(const Language&) = delete;
  virtual ~Language() = default;

  const std::string title;  // for messages, such as "TileLang"
  const manifest::LanguageSyntax syntax;

  virtual void check_target(const Target& target, const Location& location) const;

  // For a `[kernel]`, in the order of use. The first two are needed if it `infers_signature`.
  [[nodiscard]] virtual worker::Job signature_job(const DeclaredKernel& kernel) const;
  [[nodiscard]] virtual std::vector<InferredParameter> signature(
      const worker::Answer& answer) const;
  [[nodiscard]] virtual std::optional<worker::Job> describe_job(const DeclaredKernel& kernel) const;
  // Gets all the variants of one entry point that are in this language, with their descriptions.
  virtual void check(std::span<const DeclaredKernel* const> kernels, Diagnostics& warnings) const;
  // There are several lists if the configurations depend on the call. `kernel` outlives them.
  [[nodiscard]] virtual std::vector<Configurations> configurations(const DeclaredKernel& kernel,
                                                                   size_t case_index) const = 0;
  // For `precast tune`. The reply is `messages::Configs`, for the first of the kernel's calls.
  [[nodiscard]] virtual std::optional<worker::Job> configs_job(const DeclaredKernel& kernel) const;

  // For a `[function]`. It is needed if the language has a recorder in Python.
  [[nodiscard]] virtual std::shared_ptr<const ConfiguredKernel> traced_kernel(
      const TracedCall& call) const;
  // The `details` of a step that calls such a kernel.
  [[nodiscard]] virtual Json details_of(const GeneratedKernel& kernel) const;
};

// For a kernel that has one configuration and one code path.
std::vector<Configurations> single_configuration(const DeclaredKernel& kernel, size_t case_index,
                                                 KernelCall call);

}  // namespace precast::languages
