#include <cmath>

#include "compiler/loops/value.hpp"
#include "compiler/passes/builder.hpp"
#include "compiler/passes/definitions.hpp"
#include "compiler/passes/rewrites.hpp"

namespace precast::compiler {
namespace {

namespace graph = messages::graph;

// The attention kernel is faster than three kernels only while its heads have at most this size.
constexpr long double widest_head_bytes = 256;

// A match of `softmax(mask(scale * queries @ keys)) @ values`.
struct WrittenAttention {
  std::vector<Operand> operands{};  // the queries, the keys, the values and the scale
  std::optional<View> bias{};
  // For a mask that replaces scores: the operands of its `where`, with 0 in place of the scores.
  std::vector<Operand> choice{};
};

// Walks back from the second product, one step of the pattern at a time.
class AttentionMatcher {
 public:
  AttentionMatcher(const Definitions& definitions, const Node& last)
      : definitions_(definitions), last_(last), at_(last.operands[0]) {}

  std::optional<WrittenAttention> match() {
    skip_casts();
    if (!skip_softmax()) return std::nullopt;
    skip_casts();
    skip_mask();
    skip_casts();
    const Number scale = skip_scale();
    skip_casts();
    const Node* first = step("matmul");
    if (first == nullptr || first->type() != last_.type() ||
        definitions_.is_overwritten(*first, 0) || definitions_.is_overwritten(*first, 1))
      return std::nullopt;
    found_.operands = {first->operands[0], first->view(1).transposed(), last_.operands[1], scale};
    return found_;
  }

 private:
  // Returns the node that gives the current value, if nothing outside the pattern needs that value.
  [[nodiscard]] const Node* step(std::string_view name) const {
    const Node* node = definitions_.find_exact(at_, name);
    const bool is_part =
        node != nullptr && definitions_.count_readers(*node) == readers_ &&
        (node->result.type == last_.type() || node->result.type == data_type("fp32"));
    return is_part ? node : nullptr;
  }

  void move_to(const Operand& operand, size_t readers = 1) {
    at_ = operand;
    readers_ = readers;
  }

  void skip_casts() {
    while (const Node* cast = step("cast")) move_to(cast->operands[0]);
  }

  // Returns the node that gives one value for each row, which the operand repeats along that row.
  [[nodiscard]] const Node* per_row(const Operand& operand, std::string_view name) const {
    const Node* node = definitions_.find(operand, name);
    if (node == nullptr || node->result.sizes.size() != last_.result.sizes.size()) return nullptr;
    const View& view = std::get<View>(operand);
    const auto* reduce = node->as<graph::Reduce>();
    const bool is_along_rows = reduce == nullptr || reduce->axes == Axes{view.sizes.size() - 1};
    const View& result = node->result;
    const View own = view.without_repeats();
    const bool is_same =
        own.sizes == result.sizes && own.offset == result.offset && own.type == result.type &&
        std::ranges::all_of(result.memory_order(),
                            [&](size_t axis) { return own.strides[axis] == result.strides[axis]; });
    return is_along_rows && is_same ? node : nullptr;
  }

  bool skip_softmax() {
    const Node* result = step("mul");
    const Node* inverse = result != nullptr ? per_row(result->operands[1], "div") : nullptr;
    if (inverse == nullptr || literal_of(inverse->operands[0]) != 1.0) return false;
    const Node* sum = per_row(inverse->operands[1], "sum");
    if (sum == nullptr || sum->operands[0] != result->operands[0]) return false;
    move_to(sum->operands[0], 2);
    const Node* weights = step("exp");
    if (weights == nullptr) return false;
    move_to(weights->operands[0]);
    const Node* shifted = step("sub");
    const Node* peak = shifted != nullptr ? per_row(shifted->operands[1], "amax") : nullptr;
    if (peak == nullptr || peak->operands[0] != shifted->operands[0]) return false;
    move_to(peak->operands[0], 2);
    return true;
  }

  void skip_mask() {
    if (const Node* sum = step("add")) {
      const View* bias = std::get_if<View>(&sum->operands[1]);
      if (bias == nullptr || bias->type->is_integer() || definitions_.is_overwritten(*sum, 1))
        return;
      found_.bias = *bias;
      move_to(sum->operands[0]);
    } else if (const Node* choice = step("where")) {
      const size_t scores = std::holds_alternative<View>(choice->operands[1]) ? 1 : 2;
      const double other = literal_of(choice->operands[3 - scores]).value_or(0);
      const View* condition = std::get_if<View>(&choice->operands[0]);
      if (static_cast<float>(other) == 0 || condition == nullptr ||
          definitions_.is_overwritten(*choice, 0))
        return;
      found_.choice = choice->operands;
      found_.choice[0] = condition->without_repeats();
      found_.choice[scores] = number_of(0.0, data_type("fp32"));
      move_to(choice->operands[scores]);
    }
  }

  Number skip_scale() {
    for (const bool divides : {false, true}) {
      const Node* node = step(divides ? "div" : "mul");
      const double factor = node != nullptr ? literal_of(node->operands[1]).value_or(0) : 0;
      const bool is_ordinary = std::abs(factor) > 1e-9 && std::abs(factor) < 1e9;
      if (!is_ordinary) continue;
      move_to(node->operands[0]);
      return number_of(divides ? 1 / factor : factor, data_type("fp32"));
    }
    return number_of(1.0, data_type("fp32"));
  }

  const Definitions& definitions_;
  const Node& last_;
  Operand at_;
  size_t readers_ = 1;  // of the current value, inside the pattern
  WrittenAttention found_;
};

bool suits_the_kernel(const WrittenAttention& attention) {
  const View& queries = std::get<View>(attention.operands[0]);
  const auto fits = [&](const Operand& operand) {
    const Interval width = std::get<View>(operand).sizes.back().range();
    return width.low > 0 && width.high * queries.type->bytes <= widest_head_bytes;
  };
  return fits(attention.operands[0]) && fits(attention.operands[2]);
}

}  // namespace

void recognize_attention(Graph& graph) {
  std::map<const messages::trace::Step*, WrittenAttention> matches;
  const Definitions definitions(graph);
  for (const Node& node : graph.nodes) {
    if (node.as<graph::Matmul>() == nullptr || register_type(node.type()) != data_type("fp32"))
      continue;
    std::optional<WrittenAttention> found = AttentionMatcher(definitions, node).match();
    if (found && suits_the_kernel(*found)) matches.emplace(node.step.get(), std::move(*found));
  }
  replace_nodes(graph, [&](const Node& node, Builder& builder) {
    const auto match = matches.find(node.step.get());
    if (match == matches.end()) return false;
    auto& [operands, bias, choice] = match->second;
    if (!choice.empty())
      bias = builder.apply("where", data_type("fp32"), choice).broadcast(node.view(0).sizes);
    if (bias) operands.emplace_back(*bias);
    builder.emit(
        graph::Attention{
            .is_causal = false, .is_plain_softmax = true, .bias_replaces = !choice.empty()},
        node.result, operands);
    return true;
  });
}

}  // namespace precast::compiler
