// The Triton files of kernels/, from which kernels and helper functions are copied.
#pragma once

#include "compiler/codegen/source.hpp"

namespace precast::compiler {

class Library {
 public:
  // Takes the text of each file.
  explicit Library(const Strings& files);

  // Returns the helper functions that this source calls, each as its whole definition.
  [[nodiscard]] Strings helpers_for(std::string_view source) const;
  // Keeps a kernel from taking the names of the helper functions.
  void reserve_helpers(Source& source) const;
  // Keeps the hooks from taking the names that a kernel of the library uses.
  void reserve_names(const std::string& kernel, Source& source) const;

  // Copies a kernel's body. The statement after each `# hook: NAME` is replaced by what that hook
  // writes. The block of an `if FLAG:` is kept or left out.
  void copy_body(const std::string& kernel, const std::map<std::string, bool>& flags,
                 const std::function<void(const std::string& hook)>& write_hook,
                 Source& source) const;

 private:
  struct Definition {
    std::string text;
    Strings body;  // without the docstring
    bool is_helper = false;
  };
  std::map<std::string, Definition> definitions_;
};

}  // namespace precast::compiler
