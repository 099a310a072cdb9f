#include "program/prediction.hpp"

#include <fmt/format.h>
#include <runtime/status.h>

#include "base/match.hpp"
#include "expr/print.hpp"
#include "program/checks.hpp"

namespace precast {
namespace {

struct InvalidArgument : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Predictor {
 public:
  explicit Predictor(const expr::Values& values) : values_(values) {}

  [[nodiscard]] VariantDecision decide(const Program& program, const Variant& variant) const {
    VariantDecision result{&variant, VariantDecision::Kind::taken};
    try {
      apply(dimension_checks(program));
      for (const Exprs* conditions : {&program.domain, &variant.guard}) {
        for (const Expr& condition : *conditions) {
          if (std::get<bool>(value_of(condition))) continue;
          return {&variant, VariantDecision::Kind::refused,
                  fmt::format("{} is false{}", condition.text(), values_in(condition))};
        }
      }
      if (!variant.refusal.empty())
        return {&variant, VariantDecision::Kind::refused, variant.refusal};
      for (const Step& step : variant.steps) {
        apply(size_checks(step));
        match(
            step, [&](const Launch& launch) { result.grids.push_back(grid_of(launch)); },
            [](const Fill&) {}, [](const Copy&) {},
            [&](const Call& call) { apply(argument_checks(call)); });
      }
    } catch (const InvalidArgument& problem) {
      return {&variant, VariantDecision::Kind::invalid, problem.what()};
    }
    result.reason =
        variant.guard.empty() ? "it has no condition" : expr::text_of_all(variant.guard) + " holds";
    return result;
  }

 private:
  [[nodiscard]] std::string missing_in(const Expr& e) const {
    for (const expr::Variable& variable : expr::variables_in(e)) {
      if (!values_.contains(variable.name)) return variable.name;
    }
    return {};
  }

  [[nodiscard]] expr::Value value_of(const Expr& e) const {
    if (const std::string name = missing_in(e); !name.empty()) {
      throw wrong_input({}, fmt::format("`{}` needs a value for `{}`", e.text(), name),
                        fmt::format("add {}=VALUE", name));
    }
    expr::Evaluation evaluation = expr::evaluate(e, values_);
    if (!evaluation.fault.empty()) throw InvalidArgument(e.text() + " " + evaluation.fault);
    return std::move(evaluation.value);
  }

  [[nodiscard]] std::string values_in(const Expr& e) const {
    Strings shown;
    for (const expr::Variable& variable : expr::variables_in(e)) {
      const expr::Value& value = values_.at(variable.name);
      const std::string text =
          variable.type == expr::Type::pointer
              ? fmt::format("{}={:#x}", variable.name, std::get<int64_t>(value))
              : variable.name + "=" + expr::to_string(value);
      if (!contains(shown, text)) shown.push_back(text);
    }
    return " (" + join(shown, ", ") + ")";
  }

  // These checks do not affect the choice of a variant, so one whose values are missing is skipped.
  void apply(const std::vector<Check>& checks) const {
    for (const Check& check : checks) {
      if (!missing_in(check.value).empty()) continue;
      const int64_t value = std::get<int64_t>(value_of(check.value));
      if (check.wants_multiple_of_16) {
        if (value % 16 != 0) throw InvalidArgument(check.subject + " must be a multiple of 16");
      } else if (value < check.lowest || value > check.highest) {
        throw InvalidArgument(fmt::format("{} is {}, and may be at {} {}", check.subject, value,
                                          value < check.lowest ? "least" : "most",
                                          value < check.lowest ? check.lowest : check.highest));
      }
    }
  }

  [[nodiscard]] std::string grid_of(const Launch& launch) const {
    const Kernel& kernel = *launch.kernel;
    const int64_t widest = kernel.target->vendor == Target::Vendor::amd
                               ? std::min<int64_t>(INT32_MAX, UINT32_MAX / kernel.block[0])
                               : INT32_MAX;
    Strings sizes;
    std::vector<Check> limits;
    for (size_t axis = 0; axis < 3; ++axis) {
      const Expr& size = launch.grid.at(axis);
      sizes.push_back(missing_in(size).empty() ? expr::to_string(value_of(size)) : size.text());
      limits.push_back({grid_subject(launch, axis), size, 0,
                        (axis == 0 ? widest : UINT16_MAX) / kernel.cluster.at(axis)});
    }
    if (!contains(sizes, "0")) {
      apply(limits);
      apply(argument_checks(launch));
    }
    return join(sizes, ", ");
  }

  const expr::Values& values_;
};

}  // namespace

CallPrediction predict_call(const Program& program, const Target& target,
                            const expr::Values& values) {
  if (!program.variants.contains(&target)) return {RT_NO_CODE, {}};
  const Predictor predictor(values);
  CallPrediction prediction{RT_NO_VARIANT, {}};
  for (const Variant& variant : program.variants.at(&target)) {
    if (prediction.status != RT_NO_VARIANT) {
      prediction.decisions.push_back(
          {&variant, VariantDecision::Kind::not_reached, "an earlier variant settles the call"});
      continue;
    }
    const auto kind = prediction.decisions.emplace_back(predictor.decide(program, variant)).kind;
    if (kind == VariantDecision::Kind::taken) prediction.status = RT_OK;
    if (kind == VariantDecision::Kind::invalid) prediction.status = RT_INVALID_ARGUMENT;
  }
  return prediction;
}

}  // namespace precast
