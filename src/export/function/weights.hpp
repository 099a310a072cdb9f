// Gives each weight that a model's methods use a place in the model's one allocation, and collects
// the jobs that prepare some of those weights.
#pragma once

#include "base/error.hpp"
#include "compiler/passes/prepare_weights.hpp"
#include "program/program.hpp"

namespace precast::exporter::function {

class WeightPlan {
 public:
  explicit WeightPlan(Model model) : model_(std::move(model)) {}

  // A weight gets its place when it is first asked for. An Error points at `location`.
  int64_t offset_of(const messages::trace::Weight& weight, const Location& location);

  [[nodiscard]] bool is_prepared(const std::string& path) const { return prepared_.contains(path); }
  // The job's sources get places in the staging buffer, which all jobs share.
  void add_job(compiler::Preparation job, const Location& location);
  [[nodiscard]] const std::vector<compiler::Preparation>& jobs() const { return jobs_; }

  [[nodiscard]] const Model& model() const { return model_; }

 private:
  // Lists the tensors of the checkpoint that `open` copies to this offset.
  void add_sources(const messages::trace::Weight& weight, int64_t offset, size_t job,
                   const Location& location);

  Model model_;
  std::map<std::string, std::pair<messages::trace::Weight, int64_t>> placed_;  // by path
  std::set<std::string> prepared_;
  std::vector<compiler::Preparation> jobs_;
};

}  // namespace precast::exporter::function
