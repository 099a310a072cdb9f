// The unit of tracing: one function, for one target, with one choice of its optional tensors.
#pragma once

#include "export/export.hpp"
#include "export/function/weights.hpp"
#include "expr/evaluate.hpp"
#include "languages/python_source.hpp"

namespace precast::exporter::function {

// Which autotune configuration a launch uses, by the launch's position. The default is the first.
using ConfigChoices = std::map<size_t, size_t>;

// Maps the name of a launch in the tuning file to its configuration.
using SiteConfigs = std::map<std::string, messages::Constants>;

class FunctionCase {
 public:
  // Unless `follows_sm_count`, the function sees the count of the target's typical card.
  FunctionCase(const manifest::EntryPoint& entry, const Target& target, Case where,
               fs::path project, bool follows_sm_count);

  // Sets the configuration that each launch tries first, and narrows the domain to the calls that
  // meet the conditions. The case's guard must include those conditions too.
  void prefer(SiteConfigs configs, const Exprs& conditions = {}) {
    preferred_ = std::move(configs);
    domain_.insert(domain_.end(), conditions.begin(), conditions.end());
  }

  // A method needs this before its steps are read. All the methods of a model share the plan.
  void place_weights_in(WeightPlan& plan) { weights_ = &plan; }
  [[nodiscard]] WeightPlan* weights() const { return weights_; }
  [[nodiscard]] Expr address_of(const messages::trace::Weight& weight) const;

  [[nodiscard]] const Program& program() const { return entry_->program; }
  [[nodiscard]] const manifest::FunctionSpec& spec() const { return *entry_->function; }
  [[nodiscard]] const Target& target() const { return *target_; }
  [[nodiscard]] const fs::path& project() const { return project_; }
  [[nodiscard]] const std::optional<SiteConfigs>& preferred() const { return preferred_; }
  [[nodiscard]] bool overlaps_launches() const {
    return spec().overlaps_launches && target_->vendor == Target::Vendor::nvidia &&
           target_->architecture >= 90;
  }
  [[nodiscard]] const Case& where() const { return where_; }
  [[nodiscard]] const expr::Scope& scope() const { return scope_; }
  // Returns the conditions that are true of every call that reaches a variant.
  [[nodiscard]] const Exprs& domain() const { return domain_; }
  // Returns the upper bound on `sm_count`, which is in the domain unless `dims` lists `sm_count`. A
  // variant that uses the count must check this bound.
  [[nodiscard]] static Expr sm_count_limit();

  // Returns a value for every variable, with aligned pointers. The values may lie outside the
  // domain.
  [[nodiscard]] expr::Values plain_values() const;
  [[nodiscard]] std::string describe(const expr::Values& values) const;

  [[nodiscard]] messages::trace::Request trace_request(const expr::Values& values,
                                                       const ConfigChoices& choices) const;
  [[nodiscard]] worker::Job trace_job(const expr::Values& values,
                                      const ConfigChoices& choices) const;
  // Parses an expression from a trace. Its pointer arithmetic is in bytes.
  [[nodiscard]] Expr read(const std::string& text) const;
  [[nodiscard]] Location locate(const std::optional<messages::Place>& place) const;
  // Makes the Error for a job that failed with these values.
  [[nodiscard]] Error error(const messages::Problem& problem, const expr::Values& values) const;

 private:
  [[nodiscard]] messages::trace::TensorInput encode_tensor(const manifest::ArgumentSpec& tensor,
                                                           const expr::Values& values) const;
  [[nodiscard]] messages::trace::HostInput encode_host_array(
      const manifest::ArgumentSpec& array) const;
  [[nodiscard]] messages::trace::Input encode_input(const manifest::ArgumentSpec& argument,
                                                    const expr::Values& values) const;
  [[nodiscard]] std::optional<messages::trace::Result> encode_result(
      const manifest::ArgumentSpec& result, const expr::Values& values) const;
  [[nodiscard]] std::vector<messages::trace::Input> encode_arguments(
      const expr::Values& values) const;
  [[nodiscard]] std::map<std::string, messages::trace::Variable> encode_variables(
      const expr::Values& values) const;
  [[nodiscard]] bool is_absent(const manifest::ArgumentSpec& argument) const;

  const manifest::EntryPoint* entry_;
  const Target* target_;
  Case where_;
  fs::path project_;
  expr::Scope scope_;
  Exprs domain_;
  std::optional<SiteConfigs> preferred_;
  WeightPlan* weights_ = nullptr;
};

// The object that a worker imports before it traces or tests the function.
messages::Reference source_of(const manifest::FunctionSpec& function);

}  // namespace precast::exporter::function
