// Questions about recorded calls, and which calls one table of a manifest can describe.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/strings.hpp"
#include "expr/expr.hpp"
#include "manifest/tensors.hpp"
#include "messages/record.hpp"

namespace precast::record {

using manifest::c_name_of;
using messages::record::Call;
using messages::record::Container;
using messages::record::Integers;
using messages::record::NamedValue;
using messages::record::Role;
using messages::record::Tensor;
using messages::record::Unsupported;
using messages::record::Value;
using Calls = std::vector<Call>;

// Returns null unless the value is a constant of this type.
template <typename Type>
const Type* constant_in(const Value& value) {
  const auto* argument = std::get_if<messages::ConstantArgument>(&value);
  return argument != nullptr ? std::get_if<Type>(&argument->constant) : nullptr;
}
bool is_none(const Value& value);
// The value of a bool, an integer or a float.
std::optional<expr::Value> number_in(const Value& value);

// Each item of a list of integers is there too, under the name of that member.
std::map<std::string, Value> values_by_c_name(const Call& call);

bool is_dense(const Tensor& tensor);
// Whether the tensor has integers that are wide enough to be indices, offsets or lengths.
bool may_hold_indices(const Tensor& tensor);
// Whether the calls differ only in the content of their tensors.
bool is_same_call(const Call& first, const Call& second);

// Calls that one signature can describe. They differ only in sizes, strides, numbers, and in which
// tensors are None.
class Group {
 public:
  // With `splits_floats`, their floats must be equal too.
  explicit Group(bool splits_floats = false) : splits_floats_(splits_floats) {}

  // Returns false if the call does not belong here. Of two equal calls, one that is saved is kept.
  bool add(const Call& call);
  [[nodiscard]] const Calls& calls() const { return calls_; }
  [[nodiscard]] bool splits_floats() const { return splits_floats_; }

 private:
  bool splits_floats_;
  Calls calls_;
  Strings kinds_;  // for each argument, and then for each result
};

std::vector<Group> group_calls(const Calls& calls, bool splits_floats);

}  // namespace precast::record
