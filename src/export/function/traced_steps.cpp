#include "export/function/traced_steps.hpp"

#include <fmt/format.h>
#include <stdexcept>

#include "base/match.hpp"
#include "languages/registry.hpp"

namespace precast::exporter::function {
namespace {

using expr::Op;
namespace trace = messages::trace;

class StepReader {
 public:
  StepReader(const FunctionCase& function_case, const Path& path)
      : case_(function_case),
        trace_(path.trace),
        request_(std::make_shared<trace::Request>(
            function_case.trace_request(path.sample, path.choices))) {}

  TracedSteps read() {
    for (const trace::Storage& storage : trace_->storages) add_storage(storage);
    for (const auto& [first, second] : trace_->unequal)
      result_.assumptions.push_back(Expr::make(Op::not_equal, {address(first), address(second)}));
    for (const trace::Step& step : trace_->steps) {
      result_.steps.push_back(match(
          step, [&](const trace::KernelCall& call) -> TracedStep { return kernel(call); },
          [&](const trace::Fill& fill) -> TracedStep {
            return Fill{address(fill.target), case_.read(fill.count), fill.element_bytes,
                        fill.pattern};
          },
          [&](const trace::Copy& copy) -> TracedStep {
            return Copy{address(copy.target), address(copy.source), case_.read(copy.bytes)};
          },
          [&](const trace::OperatorCall& call) -> TracedStep { return operator_call(call); },
          [](const messages::graph::Operation& /*operation*/) -> TracedStep {
            throw std::logic_error("a PyTorch operation has not been turned into a kernel");
          }));
    }
    return std::move(result_);
  }

 private:
  void add_storage(const trace::Storage& storage) {
    if (storage.weight) {
      bases_.emplace_back();  // it gets an address only if a step uses it
      return;
    }
    if (!storage.parameter.empty()) {
      bases_.push_back(case_.scope().at(storage.parameter));
      if (storage.is_hinted)
        result_.hints.push_back(Expr::make(Op::aligned, {bases_.back(), Expr::integer(16)}));
      if (storage.alignment)
        result_.assumptions.push_back(
            Expr::make(Op::aligned, {bases_.back(), Expr::integer(*storage.alignment)}));
      return;
    }
    const Expr bytes = case_.read(storage.bytes);
    for (const expr::Variable& variable : expr::variables_in(bytes)) {
      const Parameter* parameter = case_.program().find_parameter(variable.name);
      if (parameter == nullptr || parameter->is_dimension ||
          find_named(case_.spec().extents, variable.name) != nullptr) {
        continue;
      }
      throw wrong_input(
          case_.locate(storage.place),
          fmt::format(
              "function `{}`: this allocation depends on `{}`, so its workspace has no bound",
              case_.spec().name.value, variable.name),
          "give that integer a range in `dims`, or make it a dimension");
    }
    result_.temporaries.push_back(
        {fmt::format("temporary.{}", result_.temporaries.size()), bytes, {}, storage.is_in_table});
    bases_.push_back(result_.temporaries.back().address());
  }

  [[nodiscard]] Expr address(const trace::Pointer& pointer) const {
    const auto& weight = trace_->storages.at(pointer.storage).weight;
    return Expr::make(Op::add, {weight ? case_.address_of(*weight) : bases_.at(pointer.storage),
                                case_.read(pointer.offset)});
  }

  [[nodiscard]] Exprs read_all(const Strings& texts) const {
    Exprs all;
    for (const std::string& text : texts) all.push_back(case_.read(text));
    return all;
  }

  [[nodiscard]] CallArgument number(const trace::NumberArgument& traced) const {
    const DataType* type = data_type(traced.type);
    return {.kind = CallArgument::Kind::value,
            .value = case_.read(traced.number),
            .type = {type},
            .hint = type->is_integer() && !traced.is_opaque ? Hint::multiple_of_16 : Hint::none};
  }

  [[nodiscard]] CallArgument pointer(const trace::PointerArgument& traced) const {
    CallArgument argument{.kind = CallArgument::Kind::value,
                          .value = address(traced.pointer),
                          .type = {data_type(traced.type), true},
                          .hint = Hint::multiple_of_16};
    if (const Parameter* parameter =
            case_.program().find_parameter(expr::base_of(argument.value).name)) {
      argument.type.is_const = parameter->type.is_const;
      argument.hint = parameter->hint;
    }
    return argument;
  }

  [[nodiscard]] CallArgument descriptor(const trace::DescriptorArgument& traced) const {
    CallArgument argument = pointer(traced.base);
    argument.kind = CallArgument::Kind::descriptor;
    argument.shape = read_all(traced.shape);
    argument.strides = read_all(traced.strides);
    argument.block = traced.block;
    argument.pads_with_nan = traced.pads_with_nan;
    argument.swizzle_bytes = traced.swizzle_bytes;
    return argument;
  }

  [[nodiscard]] languages::Arguments arguments(const std::vector<trace::Argument>& traced,
                                               const Location& location) const {
    languages::Arguments all;
    for (const trace::Argument& argument : traced) {
      all.push_back(match(
          argument,
          [](const messages::ConstantArgument& each) {
            return CallArgument{.constant = each.constant};
          },
          [&](const trace::NumberArgument& each) { return number(each); },
          [&](const trace::PointerArgument& each) { return pointer(each); },
          [&](const trace::DescriptorArgument& each) { return descriptor(each); },
          [&](const trace::TupleArgument& each) {
            return CallArgument{.kind = CallArgument::Kind::tuple,
                                .items = arguments(each.items, location),
                                .fields = each.fields};
          }));
      all.back().location = location;
    }
    return all;
  }

  [[nodiscard]] Call operator_call(const trace::OperatorCall& step) const {
    const manifest::OperatorSpec& spec = **std::ranges::find_if(
        case_.spec().operators,
        [&](const auto& each) { return each->interface.name.value == step.name; });
    const languages::Arguments operands = arguments(step.arguments, {});
    Call call{spec.kernel.value_or(spec.interface.name).value, spec.is_callback()};
    for (const Parameter& parameter : spec.callee_parameters) {
      const CallArgument& operand = operands.at(static_cast<size_t>(
          spec.operands.find_parameter(parameter.name) - spec.operands.parameters.data()));
      const bool is_absent = operand.kind != CallArgument::Kind::value;
      ValueArgument argument{parameter.name, parameter.type,
                             is_absent ? Expr::literal(std::monostate{}) : operand.value};
      // C has no half types, so such a scalar is passed as a float.
      if (!argument.type.is_pointer && argument.type.element->c_name.empty())
        argument.type.element = data_type("fp32");
      if (argument.type.expression_type() == expr::Type::real)
        argument.value = Expr::make(Op::to_float, {argument.value});
      call.arguments.push_back(std::move(argument));
    }
    return call;
  }

  // A location holds the text of its file, so the launches of one file share it.
  Location locate(const std::optional<messages::Place>& place) {
    if (!place) return case_.locate(place);
    const auto [first, is_new] = first_locations_.try_emplace(place->file);
    if (is_new) first->second = case_.locate(place);
    if (is_new || first->second.file == case_.locate(std::nullopt).file) return first->second;
    return Location::at_line(first->second.file, place->line, place->column);
  }

  TracedKernel kernel(const trace::KernelCall& step) {
    const languages::Language& language = languages::language_named(step.language);
    const Location location = locate(step.place);
    language.check_target(case_.target(), location);
    const auto read_text = [&](const std::string& text) { return case_.read(text); };
    return {&language,
            {language.traced_kernel({{trace_, &step}, request_, &case_.target(), read_text}),
             arguments(step.arguments, location)},
            &step};
  }

  const FunctionCase& case_;
  std::shared_ptr<const trace::Trace> trace_;
  std::shared_ptr<const trace::Request> request_;
  TracedSteps result_;
  Exprs bases_;                                      // by storage
  std::map<std::string, Location> first_locations_;  // by file
};

}  // namespace

bool is_temporary(const Expr& pointer) { return pointer.text().starts_with("temporary."); }

TracedSteps read_steps(const FunctionCase& function_case, const Path& path) {
  return StepReader(function_case, path).read();
}

}  // namespace precast::exporter::function
