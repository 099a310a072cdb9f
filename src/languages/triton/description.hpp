// What a worker reports of a kernel on one target: its parameters, and what its decorators do.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "languages/call.hpp"
#include "worker/jobs.hpp"

namespace precast::frontend::triton {

struct KernelParameter {
  std::string name;
  bool is_constexpr;
  std::string annotation;  // a type such as "i64" or "*fp32", or empty
  bool may_specialize;
  bool may_specialize_on_alignment;
  std::optional<Json> default_value;
  bool is_set_by_decorator;
};

struct Description {
  std::vector<KernelParameter> parameters;
  Strings options;
  worker::Answer answer;

  [[nodiscard]] const KernelParameter* find(const std::string& name) const;
  // What the decorators did with the call of that index, for each path through them.
  [[nodiscard]] const Json& outcomes(size_t call) const;
};

Json describe_request(const manifest::VariantSpec& recipe, const Target& target,
                      std::span<const Call> calls);
std::vector<KernelParameter> read_parameters(const Json& entries);
Description read_description(const worker::Answer& answer);

}  // namespace precast::frontend::triton
