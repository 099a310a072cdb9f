// Finds nvcc and runs it.
//
// It passes its arguments through a shell, and puts its input's path into symbols. So it runs in a
// scratch folder, sees the user's folders only through links with plain names, and is given the
// source with `-include`.
#pragma once

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/observer.hpp"
#include "base/strings.hpp"
#include "messages/nvcc.hpp"
#include "messages/worker.hpp"

namespace precast {

// These throw Error if it is missing, or too old.
fs::path find_nvcc();
std::string nvcc_release(const fs::path& nvcc);
// Which nvcc this command uses, and with which variables. It starts no process.
messages::nvcc::Executable nvcc_identity();

struct NvccOptions {
  messages::nvcc::Executable executable;
  std::string architecture;  // such as sm_90a
  Strings include_folders;   // relative to the project, or absolute
  Strings library_folders;   // the same, for headers that are part of a compiler
  Strings flags;
};

struct NvccFailure : std::exception {
  NvccFailure(std::string its_output, Strings missing_files)
      : output(std::move(its_output)), not_found(std::move(missing_files)) {}
  std::string output;  // with paths as the user knows them
  Strings not_found;   // the user's files that it looked for, or nvcc itself
};

class Nvcc {
 public:
  Nvcc(fs::path project, NvccOptions options);

  // The line that includes a file of the project.
  static std::string include_line(const std::string& path);

  // These throw NvccFailure.
  std::string preprocess(const std::string& source);
  std::string compile_to_ptx(const std::string& source);
  // The cubin of the last PTX.
  std::string assemble(const Strings& ptxas_flags = {});

  // What the last `compile_to_ptx` read or looked for, as a group of inputs for the cache.
  [[nodiscard]] messages::worker::InputGroup inputs() const;
  [[nodiscard]] std::string generator() const { return "nvcc " + release_; }

 private:
  std::string run(const Strings& arguments, const std::string& product, bool is_observed = false);
  std::string translate(const std::string& source, const Strings& arguments,
                        const std::string& product);
  [[nodiscard]] std::string unlinked(const std::string& path) const;
  [[nodiscard]] std::optional<std::string> outside_scratch(const std::string& path) const;
  [[nodiscard]] bool is_of_compiler(const std::string& path) const;
  [[nodiscard]] bool is_of_user(const std::string& path) const;
  [[nodiscard]] Strings missing_user_files() const;
  void add_lookups(messages::worker::Inputs& inputs) const;

  fs::path program_;
  std::string release_;
  fs::path project_;
  NvccOptions options_;
  Strings folders_;  // searched in this order
  TemporaryFolder scratch_;
  fs::path real_scratch_ = fs::canonical(scratch_.path());
  Observer observer_{scratch_.path() / "observed"};
};

}  // namespace precast
