#include "tune/plan.hpp"

#include <fmt/format.h>

#include "base/hash.hpp"
#include "base/installation.hpp"
#include "base/match.hpp"

namespace precast::tune {
namespace {

constexpr std::string_view plan_name = "plan.json";

Expr substituted(const Expr& e, const expr::Values& values) {
  if (e.is_literal() || (contains(device_facts(), e) && !values.contains(e.text()))) return e;
  const std::vector<expr::Variable> variables = expr::variables_in(e);
  const bool needs_device =
      std::any_of(variables.begin(), variables.end(),
                  [&](const expr::Variable& v) { return !values.contains(v.name); });
  if (!needs_device) return Expr::literal(expr::evaluate(e, values).value);
  Exprs operands;
  for (const Expr& operand : e.operands()) operands.push_back(substituted(operand, values));
  return Expr::make(e.op(), operands);
}

planned::Address plan_address(const Expr& address, const expr::Values& values) {
  expr::Values from_zero = values;
  from_zero[expr::base_of(address).name] = int64_t{0};
  return {expr::base_of(address).name, plan_number(address, from_zero)};
}

std::vector<planned::Number> plan_numbers(const Exprs& expressions, const expr::Values& values) {
  std::vector<planned::Number> numbers;
  for (const Expr& e : expressions) numbers.push_back(plan_number(e, values));
  return numbers;
}

planned::Argument plan_value(const ValueArgument& argument, const expr::Values& values) {
  if (argument.value.type() == expr::Type::none) return planned::Scalar{int64_t{0}, "u64"};
  const std::string type(argument.type.element->name);
  if (!argument.type.is_pointer) return planned::Scalar{plan_number(argument.value, values), type};
  const planned::Address address = plan_address(argument.value, values);
  return planned::Pointer{address.buffer, address.offset, type};
}

planned::Argument plan_tensor_map(const TensorMapArgument& map, const expr::Values& values) {
  // In the order of CUtensorMapDataType.
  constexpr std::array types{"u8",   "u16",  "u32",  "i32",  "u64", "i64",
                             "fp16", "fp32", "fp64", "bf16", "fp32"};
  const planned::Address base = plan_address(map.base, values);
  return planned::TensorMap{.box = map.box,
                            .buffer = base.buffer,
                            .offset = base.offset,
                            .type = types.at(static_cast<size_t>(map.data_type) % types.size()),
                            .shape = plan_numbers(map.shape, values),
                            .stride_bytes = plan_numbers(map.stride_bytes, values),
                            .data_type = map.data_type,
                            .swizzle = map.swizzle,
                            .fill = map.fill};
}

planned::Argument plan_struct(const StructArgument& whole, const expr::Values& values) {
  planned::Struct result{whole.bytes, {}};
  for (const auto& [offset, field] : whole.fields)
    result.fields.push_back({offset, plan_value(field, values)});
  return result;
}

planned::Launch plan_launch(const Launch& launch, const expr::Values& values) {
  std::vector<planned::Argument> arguments;
  for (const Argument& argument : launch.arguments) {
    arguments.push_back(match(
        argument, [&](const ValueArgument& value) { return plan_value(value, values); },
        [&](const TensorMapArgument& map) { return plan_tensor_map(map, values); },
        [&](const StructArgument& whole) { return plan_struct(whole, values); }));
  }
  return {key_of(plan_kernel(*launch.kernel)),
          plan_numbers({launch.grid.begin(), launch.grid.end()}, values), std::move(arguments)};
}

planned::Step plan_step(const Step& step, const expr::Values& values) {
  return match(
      step, [&](const Launch& launch) -> planned::Step { return plan_launch(launch, values); },
      [&](const Fill& fill) -> planned::Step {
        return planned::Fill{plan_address(fill.address, values), plan_number(fill.count, values),
                             fill.element_bytes, fill.pattern};
      },
      [&](const Copy& copy) -> planned::Step {
        return planned::Copy{plan_address(copy.to, values), plan_address(copy.from, values),
                             plan_number(copy.bytes, values)};
      },
      [](const Call& call) -> planned::Step {
        throw wrong_input(
            {},
            fmt::format("a function that calls `{}` for an operator cannot be tuned", call.callee),
            "tune the other entry points by name, or map that operator with `python` while you "
            "tune");
      });
}

}  // namespace

planned::Number plan_number(const Expr& e, const expr::Values& values) {
  const Expr rest = substituted(e, values);
  if (!rest.is_literal()) return rest.text();
  const expr::Value& value = rest.value();
  if (const auto* flag = std::get_if<bool>(&value)) return *flag;
  if (const auto* real = std::get_if<double>(&value))
    return messages::Float{fmt::format("{}", *real)};
  return std::get<int64_t>(value);
}

std::vector<planned::Step> plan_steps(const Variant& variant, const expr::Values& values) {
  std::vector<planned::Step> steps;
  for (const Step& step : variant.steps) steps.push_back(plan_step(step, values));
  return steps;
}

std::map<std::string, planned::Buffer> plan_temporaries(const std::vector<Temporary>& temporaries,
                                                        const expr::Values& values) {
  std::map<std::string, planned::Buffer> buffers;
  for (const Temporary& each : temporaries) buffers[each.name] = {plan_number(each.bytes, values)};
  return buffers;
}

planned::Kernel plan_kernel(const Kernel& kernel) {
  return {.image = kernel.digest,
          .function = kernel.function,
          .block = {kernel.block.begin(), kernel.block.end()},
          .cluster = {kernel.cluster.begin(), kernel.cluster.end()},
          .shared_bytes = kernel.shared_bytes,
          .flags = kernel.launch_flags()};
}

std::string key_of(const planned::Kernel& kernel) {
  return sha256(to_text(messages::encode(kernel)));
}

std::vector<const planned::Launch*> launches_of(const planned::Candidate& candidate) {
  std::vector<const planned::Launch*> launches;
  for (const planned::Step& step : candidate.steps) {
    match(
        step, [&](const planned::Launch& launch) { launches.push_back(&launch); },
        [](const planned::Fill&) {}, [](const planned::Copy&) {});
  }
  return launches;
}

void write_plan(const fs::path& bundle, const planned::Plan& plan) {
  const planned::PlanFile file{std::string(tool_version()), messages::encode(plan)};
  write_file(bundle / plan_name, to_text(messages::encode(file)));
}

planned::Plan read_plan(const fs::path& bundle) {
  const std::optional<planned::PlanFile> file = messages::try_decode<planned::PlanFile>(
      parse_or_discard(try_read_file(bundle / plan_name).value_or("")));
  if (file && file->precast != tool_version()) {
    throw wrong_input(
        {}, fmt::format("{} was prepared by Precast {}", display_path(bundle), file->precast),
        "use one release for both steps");
  }
  std::optional<planned::Plan> plan =
      file ? messages::try_decode<planned::Plan>(file->plan) : std::nullopt;
  if (!plan) {
    throw wrong_input({}, display_path(bundle) + " holds no candidates",
                      "make them with `precast tune --prepare`");
  }
  return std::move(*plan);
}

std::string read_bundle_file(const fs::path& bundle, std::string_view folder,
                             const std::string& digest) {
  const fs::path path = bundle / folder / fs::path(digest).filename();
  std::string bytes = try_read_file(path).value_or("");
  if (sha256(bytes) != digest)
    throw failure(display_path(path) + " is missing or damaged", "prepare it again");
  return bytes;
}

}  // namespace precast::tune
