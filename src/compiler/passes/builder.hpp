// Writes the operations that a pass puts in place of one node.
#pragma once

#include "compiler/graph/graph.hpp"

namespace precast::compiler {

using Axes = std::vector<size_t>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();

messages::graph::View to_message(const View& view);
messages::graph::Operand to_message(const Operand& operand);

Number number_of(const Index& size, const DataType* type);
Number number_of(double value, const DataType* type);

// Each new node is appended to the graph, and has the source line of `origin`. The views that one
// call is given have one rank, and an axis of size 1 is broadcast.
class Builder {
 public:
  Builder(Graph& graph, const Node& origin) : graph_(graph), origin_(origin.operation()) {}

  // `order` lists some axes, from the outermost. The others lie outside those.
  View allocate(const DataType* type, const Indices& sizes, const Axes& order);
  void emit(messages::graph::Computation computation, const View& result,
            std::vector<Operand> operands);

  // The operands are converted to `type`. The result is laid out as the largest of them.
  View apply(const std::string& function, const DataType* type, std::vector<Operand> operands);
  void copy(const View& target, const View& source);
  View reduce(const messages::graph::Reduce& reduction, const View& terms, const DataType* type);
  View iota(const Index& size, size_t axis, size_t rank);
  // Sets `target` to the source at these coordinates along one axis, or to `other` outside it.
  void gather(const View& target, const View& source, size_t axis, const View& coordinates,
              const Number& other);
  // Splits an axis into chunks of this length. The last chunk is filled up with `other`.
  View chunked(const View& source, size_t axis, int64_t length, const Number& other);
  // The position along the original axis of each element of `chunked`'s result.
  View positions_in(const View& chunks, size_t axis);

 private:
  Graph& graph_;
  const messages::graph::Operation& origin_;
};

// Offers each operation to `replace`, which returns false to keep it. An operation that a user's
// template covers is always kept. Returns whether any was replaced.
bool replace_nodes(Graph& graph, const std::function<bool(const Node&, Builder&)>& replace);

}  // namespace precast::compiler
