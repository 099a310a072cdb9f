// Finds which sizes vary together, and writes each as a formula of few dimensions.
//
// A relation that holds only by chance makes a library refuse calls, and never makes a result
// wrong. So every simple relation that all calls agree with is taken, and reported as a guess.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/strings.hpp"

namespace precast::record {

// One number for each call. It is missing where the tensor is None, or the number has no meaning.
using Series = std::vector<std::optional<int64_t>>;

std::set<int64_t> values_in(const Series& series);
// Whether `other` has the same number in each call for which `series` has one.
bool agrees_with(const Series& series, const Series& other);
Series multiplied(const Series& first, const Series& second);
// Multiplies formulas, and folds the factors that are numbers.
std::string product_of(const Strings& factors);

struct Dimension {
  enum class Kind { size, stride, scalar };
  // How far its range reaches beyond the values that were seen. Each is narrower than the last.
  enum class Reach { far, upward, near, listed };

  std::string name;
  Kind kind;
  Series series;
  Reach reach = Reach::far;
  std::string reason{};  // why it does not reach far

  // Returns its entry in `dims`, as TOML.
  [[nodiscard]] std::string extent() const;
};

struct Axis {
  std::string tensor;
  size_t index;
  Series series;
};

class SizeFormulas {
 public:
  // A new dimension gets none of these names.
  explicit SizeFormulas(std::set<std::string> taken_names) : names_(std::move(taken_names)) {}

  // Sizes may then be written in terms of this integer argument.
  void add_scalar(const std::string& name, const Series& series);
  // Returns a formula for each axis, and adds the dimensions that those need.
  Strings explain(const std::vector<Axis>& axes);
  // Returns a number, or a dimension of strides, which tensors with equal strides share.
  std::string explain_stride(const Axis& axis, bool may_be_fixed);
  // Returns a name that nothing has yet, and takes it.
  std::string fresh_name(std::string wanted);

  [[nodiscard]] const std::vector<Dimension>& dimensions() const { return dimensions_; }
  // A sentence for each size that is a formula.
  [[nodiscard]] const Strings& guesses() const { return guesses_; }

 private:
  [[nodiscard]] std::optional<std::string> relation_of(const Axis& axis) const;
  [[nodiscard]] std::optional<std::string> equal_of(const Axis& axis, int64_t more) const;
  [[nodiscard]] std::optional<std::string> multiple_of(const Axis& axis) const;
  std::string explain_one(const Axis& axis);

  std::set<std::string> names_;
  std::vector<Dimension> dimensions_;
  std::set<std::pair<std::string, std::string>> uses_;  // a tensor, and a dimension that it has
  Strings guesses_;
};

}  // namespace precast::record
