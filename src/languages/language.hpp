// The interface between the exporters and a kernel language. docs/adding-a-language.md has an
// example.
//
// A language turns a `[kernel]` table, or a call in a traced function, into a KernelCall. After
// that, both are handled alike: the call is compiled, and then lowered to launches.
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

  // Returns null if both jobs succeeded.
  [[nodiscard]] const messages::Problem* problem() const;
  // Returns the loaded kernel for this function. `load` is called only the first time.
  const LoadedKernel& kernel(const std::string& function,
                             const std::function<LoadedKernel()>& load) const;

 private:
  mutable std::map<std::string, LoadedKernel> kernels_;
};

// The launches that a compiled call makes.
struct Lowered {
  struct Part {
    Launch launch;
    Exprs assumptions{};  // conditions that the binary relies on, such as aligned pointers
  };
  struct Write {
    const CallArgument* argument;
    std::string name;
    std::string operation;
  };

  std::vector<Part> parts{};
  uint32_t shared_bytes = 0;  // the most that any of the launches needs
  // Describes the limit of the target that a launch exceeds. It is empty if all of them fit.
  std::string exceeded_limit{};
  // The writes through the call's arguments. It is empty if the language checks them itself.
  std::vector<Write> writes{};
};

// A kernel whose target, constants and options are all fixed.
class ConfiguredKernel {
 public:
  ConfiguredKernel() = default;
  ConfiguredKernel(const ConfiguredKernel&) = delete;
  ConfiguredKernel& operator=(const ConfiguredKernel&) = delete;
  virtual ~ConfiguredKernel() = default;

  // The binary may rely on every hint that the arguments have.
  [[nodiscard]] virtual worker::Job compile_job(const Arguments& arguments) const = 0;
  // A language that compiles in two stages overrides this. It is called only if the first job
  // succeeded.
  [[nodiscard]] virtual std::optional<worker::Job> second_job(const worker::Answer& first) const;
  // Each launch must have been checked against its binary. Any memory that the launches need goes
  // into the variant's temporaries. Throws Error.
  [[nodiscard]] virtual Lowered lower(const Compiled& compiled, const Arguments& arguments,
                                      Variant& variant) const = 0;

  // Calls with equal keys share one binary. By default it is the text of the job's request.
  [[nodiscard]] virtual std::string binary_key(const Arguments& arguments) const;
  // Removes the hints that the kernel will not use. By default it removes all of them.
  virtual void limit_hints(Arguments& arguments) const;
  // Returns a job that finds which of these hints "a multiple of 16" make a difference to the code.
  // Its reply is `messages::hints::UsefulHints`. By default there is none, and they all count.
  [[nodiscard]] virtual std::optional<worker::Job> useful_hints_job(
      const Arguments& arguments, const std::vector<ArgumentPath>& hints) const;
  // May add the kernel's name and its source location to the problem of a failed job.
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

// The call that a `[kernel]` makes when the conditions are true.
struct GuardedCall {
  Exprs conditions;
  KernelCall call;
  std::vector<Fill> fills{};  // before the call
};

// Gives the calls of one autotune configuration, and may add warnings. Throws Error.
using Configuration = std::function<std::vector<GuardedCall>(Diagnostics&)>;
// These are in order of preference. The first that fits the target is used.
using Configurations = std::vector<Configuration>;

// A kernel call in a traced function.
struct TracedCall {
  std::shared_ptr<const messages::trace::KernelCall> step;
  std::shared_ptr<const messages::trace::Request> request;  // lets a job run the trace again
  const Target* target;
  // Parses an expression of the trace. Do not keep it after `traced_kernel` returns.
  std::function<Expr(const std::string&)> read;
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

  // These are called for a `[kernel]`, in this order. The first two are needed only if the
  // language's syntax has `infers_signature`.
  [[nodiscard]] virtual worker::Job signature_job(const DeclaredKernel& kernel) const;
  [[nodiscard]] virtual std::vector<InferredParameter> signature(
      const worker::Answer& answer) const;
  [[nodiscard]] virtual std::optional<worker::Job> describe_job(const DeclaredKernel& kernel) const;
  // Gets all the variants of one entry point that are in this language, with their descriptions.
  virtual void check(std::span<const DeclaredKernel* const> kernels, Diagnostics& warnings) const;
  // Returns several lists if the configurations depend on the call. `kernel` outlives the lists.
  [[nodiscard]] virtual std::vector<Configurations> configurations(const DeclaredKernel& kernel,
                                                                   size_t case_index) const = 0;
  // Lists the configurations for `precast tune`. The reply is `messages::Configs`, for the first of
  // the kernel's calls.
  [[nodiscard]] virtual std::optional<worker::Job> configs_job(const DeclaredKernel& kernel) const;

  // Makes the kernel for a call in a `[function]`. It is needed if the language has a recorder in
  // Python.
  [[nodiscard]] virtual std::shared_ptr<const ConfiguredKernel> traced_kernel(
      const TracedCall& call) const;
  // Returns the `details` for a trace step that calls this generated kernel.
  [[nodiscard]] virtual Json details_of(const GeneratedKernel& kernel) const;
};

// Implements `Language::configurations` for a kernel with one configuration and one code path.
std::vector<Configurations> single_configuration(const DeclaredKernel& kernel, size_t case_index,
                                                 KernelCall call);

}  // namespace precast::languages
