#include "record/calls.hpp"

#include <fmt/format.h>

#include "base/match.hpp"
#include "languages/constants.hpp"
#include "program/types.hpp"

namespace precast::record {
namespace {

constexpr std::string_view none_kind = "None";
constexpr std::string_view tensor_kind = "tensor";

std::string kind_of_constant(const NamedValue& named, bool splits_floats) {
  const Value& value = named.value;
  if (is_none(value)) return std::string(none_kind);
  if (named.role != Role::init) {
    if (constant_in<bool>(value) != nullptr) return "bool";
    if (constant_in<int64_t>(value) != nullptr) return "int";
    if (constant_in<messages::Float>(value) != nullptr && !splits_floats) return "float";
  }
  return to_text(messages::encode(value));
}

// Values of one kind can share an entry of a signature.
std::string kind_of(const NamedValue& named, bool splits_floats) {
  return match(
      named.value,
      [&](const messages::ConstantArgument&) { return kind_of_constant(named, splits_floats); },
      [](const Tensor& tensor) {
        return fmt::format("{} {} {} {}", tensor_kind, tensor.type, tensor.sizes.size(),
                           tensor.is_on_host);
      },
      [&](const Integers& list) {
        if (named.role == Role::init) return to_text(messages::encode(list));
        return list.is_tuple ? fmt::format("{} integers", list.integers.size()) : "integers";
      },
      [](const Container& container) { return to_text(messages::encode(container)); },
      [](const Unsupported&) { return std::string("unsupported"); });
}

Strings kinds_of(const Call& call, bool splits_floats) {
  Strings kinds;
  for (const NamedValue& argument : call.arguments)
    kinds.push_back(kind_of(argument, splits_floats));
  for (const NamedValue& result : call.results) {
    const bool is_tensor = std::holds_alternative<Tensor>(result.value);
    kinds.push_back(is_tensor ? kind_of(result, false) : std::string(none_kind));
  }
  return kinds;
}

bool have_same_names(const Call& first, const Call& second) {
  return first.results.size() == second.results.size() &&
         std::equal(first.arguments.begin(), first.arguments.end(), second.arguments.begin(),
                    second.arguments.end(),
                    [](const NamedValue& a, const NamedValue& b) { return a.name == b.name; });
}

bool is_same_value(const NamedValue& first, const NamedValue& second) {
  const auto* a = std::get_if<Tensor>(&first.value);
  const auto* b = std::get_if<Tensor>(&second.value);
  if (a == nullptr || b == nullptr) return first == second;
  Tensor with_same_content = *b;
  with_same_content.content = a->content;
  return first.name == second.name && *a == with_same_content;
}

}  // namespace

bool is_none(const Value& value) { return constant_in<std::monostate>(value) != nullptr; }

std::optional<expr::Value> number_in(const Value& value) {
  const auto* argument = std::get_if<messages::ConstantArgument>(&value);
  if (argument == nullptr) return std::nullopt;
  const std::optional<expr::Value> found = languages::value_of_constant(argument->constant);
  return found && expr::type_of(*found) <= expr::Type::real ? found : std::nullopt;
}

std::map<std::string, Value> values_by_c_name(const Call& call) {
  std::map<std::string, Value> values;
  for (const NamedValue& argument : call.arguments) {
    if (argument.role == Role::init) continue;
    const std::string name = c_name_of(argument.name);
    values[name] = argument.value;
    const auto* list = std::get_if<Integers>(&argument.value);
    for (size_t i = 0; list != nullptr && i < list->integers.size(); ++i)
      values[fmt::format("{}_{}", name, i)] = messages::ConstantArgument{list->integers[i]};
  }
  return values;
}

bool is_dense(const Tensor& tensor) {
  if (contains(tensor.sizes, 0)) return true;
  int64_t span = 1;
  for (size_t axis = tensor.sizes.size(); axis-- > 0;) {
    if (tensor.sizes[axis] > 1 && tensor.strides.at(axis) != span) return false;
    if (__builtin_mul_overflow(span, tensor.sizes[axis], &span)) return false;
  }
  return true;
}

bool may_hold_indices(const Tensor& tensor) {
  const DataType* type = find_data_type(tensor.type);
  return type != nullptr && type->is_integer() && type->bytes > 1;
}

bool is_same_call(const Call& first, const Call& second) {
  return std::equal(first.arguments.begin(), first.arguments.end(), second.arguments.begin(),
                    second.arguments.end(), is_same_value);
}

bool Group::add(const Call& call) {
  Strings kinds = kinds_of(call, splits_floats_);
  if (!calls_.empty() && !have_same_names(calls_.front(), call)) return false;
  for (size_t i = 0; i < kinds_.size(); ++i) {
    if (kinds[i] == none_kind && kinds_[i].starts_with(tensor_kind)) kinds[i] = kinds_[i];
    const bool becomes_optional = kinds_[i] == none_kind && kinds[i].starts_with(tensor_kind);
    if (kinds[i] != kinds_[i] && !becomes_optional) return false;
  }
  kinds_ = std::move(kinds);
  const auto same = std::find_if(calls_.begin(), calls_.end(),
                                 [&](const Call& other) { return is_same_call(other, call); });
  if (same == calls_.end()) {
    calls_.push_back(call);
  } else if (call.is_saved) {
    *same = call;
  }
  return true;
}

std::vector<Group> group_calls(const Calls& calls, bool splits_floats) {
  std::vector<Group> groups;
  for (const Call& call : calls) {
    if (std::none_of(groups.begin(), groups.end(), [&](Group& group) { return group.add(call); }))
      groups.emplace_back(splits_floats).add(call);
  }
  return groups;
}

}  // namespace precast::record
