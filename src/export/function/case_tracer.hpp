// What is traced: one function, for one target, with one choice of its optional tensors.
#pragma once

#include "expr/evaluate.hpp"
#include "languages/cases.hpp"
#include "languages/python_source.hpp"

namespace precast::frontend::function {

// Which autotune configuration a launch uses, by the launch's position. The default is the first.
using ConfigChoices = std::map<size_t, size_t>;

class Subject {
 public:
  // Unless `follows_sm_count`, the function sees the count of the target's typical card.
  Subject(const manifest::EntryPoint& entry, const Target& target, Case where, fs::path project,
          bool follows_sm_count);

  // The configuration that each launch, by its name, is to try first, for the calls that meet
  // the conditions. The case's guard must have those too.
  void prefer(Json configs, const Exprs& conditions = {}) {
    preferred_ = std::move(configs);
    domain_.insert(domain_.end(), conditions.begin(), conditions.end());
  }

  [[nodiscard]] const Program& program() const { return entry_->program; }
  [[nodiscard]] const manifest::FunctionSpec& spec() const { return *entry_->function; }
  [[nodiscard]] const Target& target() const { return *target_; }
  [[nodiscard]] const fs::path& project() const { return project_; }
  [[nodiscard]] const Json& preferred() const { return preferred_; }
  [[nodiscard]] const Case& where() const { return where_; }
  [[nodiscard]] const expr::Scope& scope() const { return scope_; }
  // What holds of every call that reaches a variant.
  [[nodiscard]] const Exprs& domain() const { return domain_; }
  // Part of that, unless `dims` has `sm_count`. A variant that uses the count must check it.
  [[nodiscard]] static Expr sm_count_limit();

  // A value for every variable, with aligned pointers. They may lie outside the domain.
  [[nodiscard]] expr::Values plain_values() const;
  [[nodiscard]] std::string describe(const expr::Values& values) const;

  [[nodiscard]] Json trace_request(const expr::Values& values, const ConfigChoices& choices) const;
  // An expression that a trace reports. In it, pointers move by bytes.
  [[nodiscard]] Expr read(const Json& text) const;
  [[nodiscard]] Location locate(const Json& place) const;
  // From a worker's failure at these values.
  [[nodiscard]] Error error(const Json& failure, const expr::Values& values) const;

 private:
  [[nodiscard]] Json tensor_json(const manifest::ArgumentSpec& tensor,
                                 const expr::Values& values) const;
  [[nodiscard]] Json argument_json(const manifest::ArgumentSpec& argument,
                                   const expr::Values& values) const;
  [[nodiscard]] Json result_json(const manifest::ArgumentSpec& result,
                                 const expr::Values& values) const;
  [[nodiscard]] Json arguments_json(const expr::Values& values) const;
  [[nodiscard]] Json variables_json(const expr::Values& values) const;
  [[nodiscard]] bool is_absent(const manifest::ArgumentSpec& argument) const;

  const manifest::EntryPoint* entry_;
  const Target* target_;
  Case where_;
  fs::path project_;
  expr::Scope scope_;
  Exprs domain_;
  Json preferred_;
};

}  // namespace precast::frontend::function
