#include "languages/tilelang/launches.hpp"

#include <fmt/format.h>

#include "binary/verify.hpp"
#include "expr/search.hpp"
#include "languages/call.hpp"
#include "languages/images.hpp"
#include "program/checks.hpp"

namespace precast::frontend::tilelang {
namespace {

using expr::Op;

// The worker calls the parameters p0, p1... and the temporaries t0, t1...
class LaunchReader {
 public:
  LaunchReader(const Json& answer, const Exprs& values, Variant& variant) : answer_(answer) {
    for (size_t i = 0; i < values.size(); ++i) scope_[fmt::format("p{}", i)] = values[i];
    size_t count = 0;
    for (const Json& bytes : answer.at("temporaries")) {
      variant.temporaries.push_back(
          {fmt::format("scratch.{}", variant.temporaries.size()), read(bytes)});
      scope_[fmt::format("t{}", count++)] = variant.temporaries.back().address();
    }
  }

  void add(const Json& step, const Target& target, Lowered& lowered) const {
    binary::KernelFacts facts;
    Kernel kernel = load_kernel(answer_, step.at("function"), target, facts);
    kernel.block = step.at("block");
    kernel.cluster = step.at("cluster");
    kernel.shared_bytes = step.at("shared_bytes");
    kernel.is_cooperative = step.at("is_cooperative");
    kernel.is_dependent_launch = step.at("is_dependent_launch");
    if (lowered.excess.empty()) lowered.excess = excess_of(kernel, facts.static_shared_bytes);
    lowered.shared_bytes =
        std::max(lowered.shared_bytes, kernel.shared_bytes + facts.static_shared_bytes);

    const Exprs grid = read_all(step.at("grid"));
    Lowered::Part part{
        {std::make_shared<Kernel>(std::move(kernel)), {grid.at(0), grid.at(1), grid.at(2)}},
        read_all(step.at("assumptions"))};
    for (const Expr& condition : count_in_clusters(part.launch)) part.needs.push_back(condition);
    for (const Json& argument : step.at("arguments")) add_argument(argument, part);
    binary::verify_launch(part.launch, facts);
    std::erase_if(part.needs, [](const Expr& need) { return need.is(true); });
    lowered.parts.push_back(std::move(part));
  }

 private:
  [[nodiscard]] Expr read(const Json& text) const {
    return expr::resolve(expr::parse(Text::standalone("TileLang", text)), scope_);
  }

  [[nodiscard]] Exprs read_all(const Json& texts) const {
    Exprs all;
    for (const Json& text : texts) all.push_back(read(text));
    return all;
  }

  void add_argument(const Json& argument, Lowered::Part& part) const {
    const std::string name = argument.at("name");
    const Expr value = read(argument.at("value"));
    const int64_t alignment = argument.value("alignment", 1);
    if (value.type() == expr::Type::none) {
      throw failure(fmt::format("a TileLang kernel uses `{}`, which may be null", name),
                    "take it out of `none`, or remove its `?`");
    }
    if (alignment > 1 && !expr::base_of(value).name.starts_with("scratch.")) {
      part.needs.push_back(Expr::make(Op::aligned, {value, Expr::integer(alignment)}));
    }
    if (!argument.contains("box")) {
      const ValueType type{data_type(argument.at("type").get<std::string>()),
                           argument.contains("alignment")};
      part.launch.arguments.emplace_back(ValueArgument{name, type, converted(value, type)});
      return;
    }
    const TensorMapArgument map{name,
                                value,
                                read_all(argument.at("shape")),
                                read_all(argument.at("stride_bytes")),
                                argument.at("box"),
                                argument.at("data_type"),
                                argument.at("swizzle"),
                                argument.at("fill")};
    for (size_t axis = 0; axis < map.shape.size(); ++axis) {
      const Expr& size = map.shape[axis];
      if (!size.is_literal())
        part.launch.checks.push_back(
            {subject_of(fmt::format("{}'s shape {}", name, axis), size), size, 1, INT32_MAX});
      if (axis + 1 == map.shape.size() || is_multiple_of_16(map.stride_bytes[axis], nullptr))
        continue;
      part.needs.push_back(Expr::make(
          Op::equal,
          {Expr::make(Op::modulo, {map.stride_bytes[axis], Expr::integer(16)}), Expr()}));
    }
    part.launch.arguments.emplace_back(map);
  }

  const Json& answer_;
  expr::Scope scope_;
};

// TileLang assumes that no size is 0, but a launch that has no blocks needs nothing.
Expr unless_empty(const Expr& need, const Launch& launch) {
  if (need.op() == Op::aligned) return need;
  Exprs sizes;
  for (const Expr& size : launch.grid) sizes.push_back(Expr::make(Op::greater, {size, Expr()}));
  const Expr is_empty = Expr::make(Op::logical_not, {expr::all_of(sizes)});
  Expr whole = Expr::make(Op::logical_or, {need, is_empty});
  expr::Values start;
  for (const expr::Variable& variable : expr::variables_in(whole)) {
    if (variable.type != expr::Type::integer) return whole;
    start[variable.name] = int64_t{1};
  }
  sizes.push_back(Expr::make(Op::logical_not, {need}));
  std::erase_if(sizes, [](const Expr& e) { return e.is(true); });
  return !start.empty() &&
                 expr::find_values(sizes, start).outcome == expr::Search::Outcome::impossible
             ? Expr::boolean(true)
             : whole;
}

}  // namespace

Lowered read_launches(const Json& answer, const Exprs& values, const Target& target,
                      Variant& variant) {
  const LaunchReader reader(answer, values, variant);
  Lowered lowered;
  for (const Json& step : answer.at("launches")) reader.add(step, target, lowered);
  return lowered;
}

Exprs append_as_guarded(Lowered& lowered, Variant& variant) {
  Exprs conditions;
  for (auto& [launch, needs] : lowered.parts) {
    for (const Expr& need : needs) conditions.push_back(unless_empty(need, launch));
    variant.steps.emplace_back(std::move(launch));
  }
  return conditions;
}

void append_as_checked(Lowered& lowered, Variant& variant) {
  for (auto& [launch, needs] : lowered.parts) {
    for (const Expr& need : needs) {
      if (need.op() == Op::aligned && need[1].is(int64_t{16})) {
        launch.checks.push_back({.subject = subject_of("the address", need[0]),
                                 .value = need[0],
                                 .wants_multiple_of_16 = true});
      } else {
        launch.checks.push_back({subject_of("the truth of what TileLang assumes", need),
                                 Expr::make(Op::to_int, {need}), 1, 1});
      }
    }
    variant.steps.emplace_back(std::move(launch));
  }
}

}  // namespace precast::frontend::tilelang
