#include <cmath>

#include "compiler/loops/value.hpp"
#include "compiler/passes/builder.hpp"
#include "compiler/passes/definitions.hpp"
#include "compiler/passes/rewrites.hpp"

namespace precast::compiler {
namespace {

// The coefficients of a polynomial, by the powers of x and of the curve, which is tanh or erf.
using Polynomial = std::map<std::pair<int, int>, double>;

constexpr int most_depth = 10;

bool are_close(const Polynomial& a, const Polynomial& b) {
  return std::ranges::equal(a, b, [](const auto& one, const auto& other) {
    return one.first == other.first && std::abs(one.second / other.second - 1) < 2e-7;
  });
}

Polynomial product_of(const Polynomial& a, const Polynomial& b) {
  Polynomial result;
  for (const auto& [powers, factor] : a) {
    for (const auto& [others, other] : b)
      result[{powers.first + others.first, powers.second + others.second}] += factor * other;
  }
  return result;
}

// Models write GELU in many orders, so this compares polynomials, and not the operations.
class GeluMatcher {
 public:
  GeluMatcher(const Definitions& definitions, const Node& last)
      : definitions_(definitions), last_(last) {}

  // Returns the function's name and its operand.
  std::optional<std::pair<std::string, View>> match() {
    look_below(last_, 3);
    if (curve_ == nullptr) return std::nullopt;
    const bool is_exact = curve_->name() == "erf";
    const Polynomial inner =
        is_exact ? Polynomial{{{1, 0}, 0.7071067811865476}}
                 : Polynomial{{{1, 0}, 0.7978845608028654}, {{3, 0}, 0.035677408136300125}};
    for (const View& x : candidates_) {
      const std::optional<Polynomial> whole = expand(last_, x, most_depth);
      const std::optional<Polynomial> argument = expand(*curve_, 0, x, most_depth);
      if (whole && argument && are_close(*whole, {{{1, 0}, 0.5}, {{1, 1}, 0.5}}) &&
          are_close(*argument, inner))
        return std::pair{is_exact ? "gelu" : "gelu_tanh", x};
    }
    return std::nullopt;
  }

 private:
  // A step that rounds more coarsely than the result is no part of a GELU.
  [[nodiscard]] const Node* find(const Operand& operand,
                                 std::initializer_list<std::string_view> names) const {
    for (const std::string_view name : names) {
      const Node* node = definitions_.find_exact(operand, name);
      if (node != nullptr &&
          (node->result.type == last_.result.type || node->result.type == data_type("fp32")))
        return node;
    }
    return nullptr;
  }

  [[nodiscard]] const Node* find_arithmetic(const Operand& operand) const {
    return find(operand, {"mul", "add", "div", "cast", "copy"});
  }

  void look_below(const Node& node, int depth) {
    for (const Operand& operand : node.operands) {
      const View* view = std::get_if<View>(&operand);
      if (view != nullptr && view->type == last_.result.type) candidates_.push_back(*view);
      if (const Node* curve = find(operand, {"tanh", "erf"}); curve != nullptr && curve_ == nullptr)
        curve_ = curve;
      if (const Node* below = depth > 0 ? find_arithmetic(operand) : nullptr)
        look_below(*below, depth - 1);
    }
  }

  [[nodiscard]] std::optional<Polynomial> expand(const Node& reader, size_t position, const View& x,
                                                 int depth) const {
    const Operand& operand = reader.operands[position];
    if (const std::optional<double> number = literal_of(operand)) return {{{{0, 0}, *number}}};
    if (depth == 0 || definitions_.is_overwritten(reader, position)) return std::nullopt;
    if (operand == Operand(x)) return {{{{1, 0}, 1}}};
    if (operand == Operand(curve_->result)) return {{{{0, 1}, 1}}};
    const Node* node = find_arithmetic(operand);
    return node != nullptr ? expand(*node, x, depth - 1) : std::nullopt;
  }

  [[nodiscard]] std::optional<Polynomial> expand(const Node& node, const View& x, int depth) const {
    std::optional<Polynomial> first = expand(node, 0, x, depth);
    if (!first || node.operands.size() == 1) return first;
    if (node.name() == "div") {
      const std::optional<double> divisor = literal_of(node.operands[1]);
      return divisor ? std::optional(product_of(*first, {{{0, 0}, 1 / *divisor}})) : std::nullopt;
    }
    const std::optional<Polynomial> second = expand(node, 1, x, depth);
    if (!second) return std::nullopt;
    if (node.name() == "mul") return product_of(*first, *second);
    for (const auto& [powers, factor] : *second) (*first)[powers] += factor;
    return first;
  }

  const Definitions& definitions_;
  const Node& last_;
  const Node* curve_ = nullptr;
  std::vector<View> candidates_;  // for x
};

}  // namespace

void recognize_gelu(Graph& graph) {
  std::map<const messages::trace::Step*, std::pair<std::string, View>> matches;
  const Definitions definitions(graph);
  for (const Node& node : graph.nodes) {
    if (node.as<messages::graph::Pointwise>() == nullptr || node.name() != "mul" ||
        register_type(node.type()) != data_type("fp32"))
      continue;
    if (auto found = GeluMatcher(definitions, node).match())
      matches.emplace(node.step.get(), std::move(*found));
  }
  replace_nodes(graph, [&](const Node& node, Builder& builder) {
    const auto match = matches.find(node.step.get());
    if (match == matches.end()) return false;
    const auto& [function, x] = match->second;
    builder.copy(node.result, builder.apply(function, x.type, {x}));
    return true;
  });
}

}  // namespace precast::compiler
