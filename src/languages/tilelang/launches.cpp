#include "languages/tilelang/launches.hpp"

#include <fmt/format.h>

#include "binary/verify.hpp"
#include "expr/search.hpp"
#include "program/checks.hpp"

namespace precast::languages::tilelang {
namespace {

using expr::Op;

class LaunchReader {
 public:
  LaunchReader(const Compiled& compiled, const Exprs& values, Variant& variant)
      : program(compiled.answer.result<messages::tilelang::LoweredProgram>()),
        image_(compiled.second_answer.result<messages::Image>()) {
    for (size_t i = 0; i < values.size(); ++i) scope_[fmt::format("p{}", i)] = values[i];
    size_t count = 0;
    for (const std::string& bytes : program.temporaries) {
      variant.temporaries.push_back(
          {fmt::format("scratch.{}", variant.temporaries.size()), read(bytes)});
      scope_[fmt::format("t{}", count++)] = variant.temporaries.back().address();
    }
  }

  void add(const messages::tilelang::Launch& step, const Target& target, Lowered& lowered) const {
    binary::KernelFacts facts;
    Kernel kernel = load_kernel(image_, step.function, target, facts);
    kernel.generators = concatenate({program.generators, image_.generators});
    for (size_t axis = 0; axis < 3; ++axis) {
      kernel.block.at(axis) = step.block.at(axis);
      kernel.cluster.at(axis) = step.cluster.at(axis);
    }
    kernel.shared_bytes = step.shared_bytes;
    kernel.is_cooperative = step.is_cooperative;
    kernel.is_dependent_launch = step.is_dependent_launch;
    if (lowered.exceeded_limit.empty())
      lowered.exceeded_limit = find_exceeded_limit(kernel, facts.static_shared_bytes);
    lowered.shared_bytes =
        std::max(lowered.shared_bytes, kernel.shared_bytes + facts.static_shared_bytes);

    const Exprs grid = read_all(step.grid);
    Lowered::Part part{
        {std::make_shared<Kernel>(std::move(kernel)), {grid.at(0), grid.at(1), grid.at(2)}},
        read_all(step.assumptions)};
    for (const Expr& condition : count_in_clusters(part.launch))
      part.assumptions.push_back(condition);
    for (const messages::tilelang::Argument& argument : step.arguments)
      add_argument(argument, part);
    binary::verify_launch(part.launch, facts);
    std::erase_if(part.assumptions, [](const Expr& each) { return each.is(true); });
    lowered.parts.push_back(std::move(part));
  }

  const messages::tilelang::LoweredProgram& program;

 private:
  [[nodiscard]] Expr read(const std::string& text) const {
    return expr::resolve(expr::parse(Text::standalone("TileLang", text)), scope_);
  }

  [[nodiscard]] Exprs read_all(const Strings& texts) const {
    Exprs all;
    for (const std::string& text : texts) all.push_back(read(text));
    return all;
  }

  void add_argument(const messages::tilelang::Argument& argument, Lowered::Part& part) const {
    const std::string& name = argument.name;
    const Expr value = read(argument.value);
    const int64_t alignment = argument.alignment.value_or(1);
    if (value.type() == expr::Type::none) {
      throw failure(fmt::format("a TileLang kernel uses `{}`, which may be null", name),
                    "take it out of `none`, or remove its `?`");
    }
    if (alignment > 1 && !expr::base_of(value).name.starts_with("scratch."))
      part.assumptions.push_back(Expr::make(Op::aligned, {value, Expr::integer(alignment)}));
    if (!argument.tensor_map) {
      const ValueType type{data_type(argument.type), argument.alignment.has_value()};
      part.launch.arguments.emplace_back(ValueArgument{name, type, converted(value, type)});
      return;
    }
    const auto& [shape, stride_bytes, box, element, swizzle, fill] = *argument.tensor_map;
    const TensorMapArgument map{name, value,   read_all(shape), read_all(stride_bytes),
                                box,  element, swizzle,         fill};
    for (size_t axis = 0; axis < map.shape.size(); ++axis) {
      const Expr& size = map.shape[axis];
      if (!size.is_literal())
        part.launch.checks.push_back(
            {subject_of(fmt::format("{}'s shape {}", name, axis), size), size, 1, INT32_MAX});
      if (axis + 1 == map.shape.size() || is_multiple_of_16(map.stride_bytes[axis], nullptr))
        continue;
      part.assumptions.push_back(Expr::make(
          Op::equal,
          {Expr::make(Op::modulo, {map.stride_bytes[axis], Expr::integer(16)}), Expr()}));
    }
    part.launch.arguments.emplace_back(map);
  }

  const messages::Image& image_;
  expr::Scope scope_;
};

}  // namespace

Lowered read_launches(const Compiled& compiled, const Exprs& values, const Target& target,
                      Variant& variant) {
  const LaunchReader reader(compiled, values, variant);
  Lowered lowered;
  for (const messages::tilelang::Launch& step : reader.program.launches)
    reader.add(step, target, lowered);
  return lowered;
}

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
                 expr::find_values(sizes, start).status == expr::Search::Status::impossible
             ? Expr::boolean(true)
             : whole;
}

}  // namespace precast::languages::tilelang
