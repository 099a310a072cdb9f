// A draft becomes a compile request, and the answer becomes a Launch that has been held against
// its binary.
#pragma once

#include "binary/kernel_facts.hpp"
#include "languages/triton/drafts.hpp"

namespace precast::frontend::triton {

// What must hold for the draft's hints to be true of a call.
Exprs hint_conditions(const Draft& draft);

Json compile_request(const Draft& draft, const manifest::Reference& source, const Target& target,
                     bool uses_hints);

struct Write {
  const CallArgument* actual;
  std::string name;
  std::string operation;
};

struct Compiled {
  uint32_t shared_bytes;
  std::string excess;  // the limit of the target that it exceeds, or empty
  std::vector<Write> writes{};
};

// What a compile job's answer gives. Any number of launches can share it.
struct Binary {
  // The answer must outlive it. Throws Error.
  Binary(const Json& compiled, const Target& target);

  const Json* answer;
  binary::KernelFacts facts{};
  std::shared_ptr<const Kernel> kernel;
};

// Adds the launch, and any scratch that it needs, to the variant. Throws Error if the binary is not
// what the launcher expects.
Compiled append_launch(const Binary& loaded, const Draft& draft,
                       const std::vector<KernelParameter>& parameters, Variant& variant);
Compiled append_launch(const Json& answer, const Draft& draft,
                       const std::vector<KernelParameter>& parameters, const Target& target,
                       Variant& variant);

}  // namespace precast::frontend::triton
