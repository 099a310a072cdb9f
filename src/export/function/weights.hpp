// Gives each weight that a model's methods use a place in the model's one allocation.
#pragma once

#include "base/error.hpp"
#include "messages/trace.hpp"
#include "program/program.hpp"

namespace precast::exporter::function {

class WeightPlan {
 public:
  explicit WeightPlan(std::string name) : model_{std::move(name)} {}

  // A weight gets its place when it is first asked for. An Error points at `location`.
  int64_t offset_of(const messages::trace::Weight& weight, const Location& location);

  [[nodiscard]] const Model& model() const { return model_; }

 private:
  Model model_;
  std::map<std::string, size_t> indices_;  // by path
};

}  // namespace precast::exporter::function
