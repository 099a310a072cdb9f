// Compiles a Triton kernel, and turns the binary into a launch that has been checked against it.
#pragma once

#include "languages/triton/description.hpp"

namespace precast::languages::triton {

class TritonKernel : public ConfiguredKernel {
 public:
  // `request` must be complete except for its arguments.
  TritonKernel(messages::triton::Compile request, std::vector<KernelParameter> parameters,
               std::array<Expr, 3> grid, const Target& target)
      : request_(std::move(request)),
        parameters_(std::move(parameters)),
        grid_(std::move(grid)),
        target_(&target) {}

  [[nodiscard]] worker::Job compile_job(const Arguments& arguments) const override;
  [[nodiscard]] Lowered lower(const Compiled& compiled, const Arguments& arguments,
                              Variant& variant) const override;
  void limit_hints(Arguments& arguments) const override;
  [[nodiscard]] std::optional<worker::Job> useful_hints_job(
      const Arguments& arguments, const std::vector<ArgumentPath>& hints) const override;

 protected:
  [[nodiscard]] messages::triton::Compile request_for(const Arguments& arguments) const;

 private:
  [[nodiscard]] std::string settings_of(const Arguments& arguments) const;

  messages::triton::Compile request_;
  std::vector<KernelParameter> parameters_;
  std::array<Expr, 3> grid_;
  const Target* target_;
};

}  // namespace precast::languages::triton
