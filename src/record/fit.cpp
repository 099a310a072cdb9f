#include "record/fit.hpp"

#include <fmt/format.h>

#include "export/function/exploration.hpp"
#include "languages/constants.hpp"
#include "manifest/function_interface.hpp"
#include "record/draft.hpp"
#include "record/toml_text.hpp"

namespace precast::record {
namespace {

using manifest::ArgumentSpec;

struct Equation {
  Expr formula;
  int64_t value;
};

std::optional<int64_t> integer_at(const Expr& formula, const expr::Values& values) {
  const expr::Evaluation evaluation = expr::evaluate(formula, values);
  if (!evaluation.fault.empty()) return std::nullopt;
  return std::get<int64_t>(evaluation.value);
}

std::set<std::string> unknowns_in(const Expr& formula, const expr::Values& values) {
  std::set<std::string> names;
  for (const expr::Variable& variable : expr::variables_in(formula)) {
    if (!values.contains(variable.name)) names.insert(variable.name);
  }
  return names;
}

// Sizes grow with their dimensions, so bisection finds the least value that is large enough.
void solve_for(const std::string& name, const Equation& equation, expr::Values& values) {
  int64_t low = 0;
  int64_t high = int64_t{1} << 40;
  while (low < high) {
    const int64_t middle = low + ((high - low) / 2);
    values[name] = middle;
    if (integer_at(equation.formula, values).value_or(INT64_MAX) < equation.value) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  values[name] = low;
}

// Returns false if the equations contradict each other.
bool solve(std::vector<Equation> equations, expr::Values& values) {
  std::stable_partition(equations.begin(), equations.end(), [](const Equation& equation) {
    return equation.formula.op() == expr::Op::variable;
  });
  while (true) {
    const auto next = std::find_if(equations.begin(), equations.end(), [&](const Equation& each) {
      return unknowns_in(each.formula, values).size() == 1;
    });
    if (next == equations.end()) break;
    solve_for(*unknowns_in(next->formula, values).begin(), *next, values);
  }
  return std::all_of(equations.begin(), equations.end(), [&](const Equation& each) {
    return !unknowns_in(each.formula, values).empty() ||
           integer_at(each.formula, values) == each.value;
  });
}

std::vector<int64_t> items_in(const Value& value) {
  if (const auto* list = std::get_if<Integers>(&value)) return list->integers;
  const auto* tensor = std::get_if<Tensor>(&value);
  return tensor != nullptr ? tensor->items : std::vector<int64_t>{};
}

// Gives each number that the function may read from a host array the value that it had in the call.
void set_readings(const Program& program, const Call& call, expr::Values& values) {
  const std::map<std::string, Value> given = values_by_c_name(call);
  for (const Parameter& parameter : program.parameters) {
    const auto [array, kind] = parameter.reading.value_or(HostReading{});
    if (!given.contains(array)) continue;
    const std::vector<int64_t> items = items_in(given.at(array));
    if (items.empty()) continue;
    std::map<std::string, int64_t> readings{{"max", *std::max_element(items.begin(), items.end())},
                                            {"min", *std::min_element(items.begin(), items.end())},
                                            {"last", items.back()}};
    for (size_t i = 0; i < items.size(); ++i) {
      readings[std::to_string(i)] = items[i];
      (void)__builtin_add_overflow(readings["sum"], items[i], &readings["sum"]);
      int64_t step = 0;
      if (i > 0 && !__builtin_sub_overflow(items[i], items[i - 1], &step))
        readings["max_step"] = i == 1 ? step : std::max(readings["max_step"], step);
    }
    values[parameter.name] = readings[kind];
  }
}

class Fitter {
 public:
  Fitter(const manifest::EntryPoint& entry, const Call& call)
      : entry_(entry),
        spec_(*entry.function),
        call_(call),
        given_(values_by_c_name(call)),
        where_{{}, {}, manifest::general_scope(entry)},
        scope_(where_.scope) {
    // A dimension that `dims` fixes stays a variable here, so that another value is only refused.
    scope_.merge(manifest::function_scope(entry, scope_));
  }

  [[nodiscard]] const languages::Case& where() const { return where_; }
  [[nodiscard]] const expr::Values& shown() const { return shown_; }

  bool fits() {
    for (const ArgumentSpec* argument : spec_.c_arguments()) {
      const auto found = given_.find(argument->name.value);
      const bool is_given = found != given_.end() && !spec_.is_output(*argument);
      if (argument->type.is_optional)
        choose_presence(*argument, !is_given || !is_none(found->second));
      if (is_given && !fits_argument(*argument, found->second)) return false;
    }
    return fits_results() && fits_constants() && names_each_argument() && solve(equations_, shown_);
  }

 private:
  void choose_presence(const ArgumentSpec& tensor, bool is_present) {
    expr::Variable present = entry_.program.find_parameter(tensor.name.value)->variable();
    present.may_be_null = false;
    where_.scope[tensor.name.value] =
        is_present ? Expr::of(present) : Expr::literal(std::monostate{});
  }

  void add_equations(const std::vector<expr::Syntax>& formulas, const std::vector<int64_t>& values,
                     const std::function<bool(size_t)>& matters) {
    const Exprs resolved = manifest::resolve_sizes(formulas, scope_);
    for (size_t axis = 0; axis < resolved.size(); ++axis) {
      if (matters(axis)) equations_.push_back({resolved[axis], values.at(axis)});
    }
  }

  bool fits_sizes(const ArgumentSpec& argument, const std::vector<int64_t>& sizes) {
    if (argument.kind != ArgumentSpec::Kind::tensor || argument.sizes.size() != sizes.size())
      return false;
    add_equations(argument.sizes, sizes, [](size_t) { return true; });
    return true;
  }

  bool fits_argument(const ArgumentSpec& argument, const Value& value) {
    const ValueType type = entry_.program.find_parameter(argument.name.value)->type;
    if (const auto* list = std::get_if<Integers>(&value))
      return fits_sizes(argument, {static_cast<int64_t>(list->integers.size())});
    if (const auto* tensor = std::get_if<Tensor>(&value)) {
      if (type.element->name != tensor->type || !fits_sizes(argument, tensor->sizes)) return false;
      // An output is copied into the layout that is declared.
      if (spec_.is_output(argument) || tensor->is_on_host) return true;
      add_equations(argument.strides, tensor->strides, [&](size_t axis) {
        return tensor->sizes[axis] > 1 && !contains(tensor->sizes, 0);
      });
      return !argument.strides.empty() || is_dense(*tensor);
    }
    if (is_none(value)) return argument.type.is_optional;
    std::optional<expr::Value> number = number_in(value);
    if (number && type.expression_type() == expr::Type::real)
      number = Expr::make(expr::Op::to_float, {Expr::literal(*number)}).value();
    if (!number || expr::type_of(*number) != type.expression_type()) return false;
    shown_[argument.name.value] = *number;
    return true;
  }

  bool fits_results() {
    if (spec_.results.size() != call_.results.size()) return false;
    for (size_t i = 0; i < spec_.results.size(); ++i) {
      const ArgumentSpec& result = spec_.results[i];
      if (result.kind != ArgumentSpec::Kind::bare && !fits_argument(result, call_.results[i].value))
        return false;
    }
    return true;
  }

  [[nodiscard]] bool is_equal(const manifest::Constant& declared, const Value& value) const {
    messages::Constant given;
    if (const auto* list = std::get_if<Integers>(&value)) {
      given = messages::Tuple{{list->integers.begin(), list->integers.end()}};
    } else if (const auto* argument = std::get_if<messages::ConstantArgument>(&value)) {
      given = argument->constant;
    } else {
      return false;
    }
    const messages::Constant wanted =
        languages::encode_constant(declared, entry_.types, languages::DtypeOwner::torch);
    // One Python object can be named through its file or through its module.
    if (const auto* object = std::get_if<messages::PythonObject>(&wanted)) {
      const auto* other = std::get_if<messages::PythonObject>(&given);
      return other != nullptr && other->reference.name == object->reference.name;
    }
    return constant_as_toml(wanted) == constant_as_toml(given);
  }

  [[nodiscard]] bool fits_constants() const {
    for (const NamedValue& argument : call_.arguments) {
      const auto* declared = find_named(spec_.init, argument.name);
      if (argument.role == Role::init && declared != nullptr &&
          !is_equal(declared->value, argument.value))
        return false;
    }
    return std::all_of(spec_.constants.begin(), spec_.constants.end(), [&](const auto& constant) {
      const auto found = given_.find(c_name_of(constant.name.value));
      return found == given_.end() || is_equal(constant.value, found->second);
    });
  }

  // A table may leave out members that the function does not read, and weights.
  bool names_each_argument() {
    for (const NamedValue& argument : call_.arguments) {
      const Parameter* parameter = entry_.program.find_parameter(argument.name);
      if (const auto* size = constant_in<int64_t>(argument.value);
          size != nullptr && parameter != nullptr && parameter->is_dimension)
        shown_[argument.name] = *size;
      const bool is_plain = std::holds_alternative<Tensor>(argument.value) ||
                            number_in(argument.value) || is_none(argument.value);
      if (argument.role == Role::passed && is_plain && is_identifier(argument.name) &&
          parameter == nullptr && find_named(spec_.constants, argument.name) == nullptr)
        return false;
    }
    return true;
  }

  const manifest::EntryPoint& entry_;
  const manifest::FunctionSpec& spec_;
  const Call& call_;
  std::map<std::string, Value> given_;
  languages::Case where_;
  expr::Scope scope_;
  std::vector<Equation> equations_;
  expr::Values shown_;
};

}  // namespace

Table::Table(manifest::Manifest settings, manifest::FunctionSpec function, fs::path folder)
    : manifest_(std::move(settings)), folder_(std::move(folder)) {
  function.operators = manifest_.operators;
  manifest_.functions = {std::move(function)};
  entries_ = manifest::list_entry_points(manifest_);
}

std::optional<Table::Fit> Table::fit(const Call& call) const {
  const Targets& targets = spec().targets ? *spec().targets : manifest_.targets;
  for (const manifest::EntryPoint& entry : entries_) {
    Fitter fitter(entry, call);
    if (!fitter.fits()) continue;
    Fit fit{{entry, *(targets.empty() ? manifest_.default_target : targets.front()), fitter.where(),
             folder_, true},
            fitter.shown(),
            std::nullopt};
    expr::Values start = fit.function_case.plain_values();
    set_readings(entry.program, call, start);
    Exprs conditions;
    for (const auto& [name, value] : fit.shown) {
      start[name] = value;
      if (expr::type_of(value) == expr::Type::real) continue;
      const Expr variable = Expr::of(entry.program.find_parameter(name)->variable());
      conditions.push_back(Expr::make(expr::Op::equal, {variable, Expr::literal(value)}));
    }
    expr::Search search = exporter::function::find_call(fit.function_case, conditions, start);
    if (search.has_found()) fit.accepted = std::move(search.values);
    return fit;
  }
  return std::nullopt;
}

std::string Table::Fit::example() const {
  Strings entries;
  for (const Parameter& parameter : function_case.program().parameters) {
    const auto found = shown.find(parameter.name);
    if (found != shown.end() && !function_case.scope().at(parameter.name).is_literal())
      entries.push_back(parameter.name + " = " + toml_value(found->second));
  }
  return entries.empty() ? "{}" : "{ " + join(entries, ", ") + " }";
}

}  // namespace precast::record
