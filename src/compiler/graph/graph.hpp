// The traced steps of one code path, in order. Each operation reads and writes views of storages.
// python/precast/messages/graph.py defines the kinds of operation.
#pragma once

#include <map>
#include <memory>

#include "base/strings.hpp"
#include "compiler/graph/index.hpp"
#include "expr/evaluate.hpp"
#include "messages/templates.hpp"
#include "messages/trace.hpp"
#include "program/types.hpp"

namespace precast::compiler {

using Candidate = messages::templates::Candidate;

// Turns the formulas of a trace into indices.
class Sizes {
 public:
  using Parser = std::function<expr::Expr(const std::string&)>;

  // The conditions are true of every call that takes this code path. The kernels are chosen for a
  // call with the `typical` values. A variable that has none gets its nearest value to 1,024.
  Sizes(Parser parse, expr::Exprs conditions, expr::Values typical = {})
      : parse_(std::move(parse)),
        conditions_(std::move(conditions)),
        typical_(std::move(typical)) {}

  const expr::Expr& formula(const std::string& text);
  // PyTorch's dense strides have `max(n, 1)` for a size that may be 0. That is read as `n` if `n`
  // is a factor of `elements`, because a storage with no elements is never accessed.
  Index index(const std::string& text, const Index& elements = 1) {
    return convert(formula(text), elements);
  }
  Indices indices(const Strings& texts, const Index& elements = 1);

 private:
  Index convert(const expr::Expr& e, const Index& elements);
  int64_t typical_value(const expr::Expr& e);

  Parser parse_;
  expr::Exprs conditions_;
  expr::Values typical_;
  std::map<std::string, expr::Expr> formulas_;
  std::map<std::string, Index> atoms_;
};

struct Storage {
  std::string name{};
  const DataType* type = nullptr;  // null if no operation uses it
  Index elements{};
  bool is_visible = false;    // the caller sees its final content
  bool is_allocated = false;  // by the function, which may then have returned it
  bool is_foreign = false;    // a step that is not an operation uses it
  bool must_be_stored =
      false;  // it is there for its layout, so its readers may not compute it again
  bool is_vector_operand = false;  // of a product with a matrix
  bool is_unpacked = false;        // its 16-bit elements are made from quantised weights
  bool is_aligned = true;          // it is known to start at a multiple of 16 bytes
  std::optional<messages::trace::Weight> weight{};  // of a model, which no call writes
  size_t traced = 0;                                // the storage of the trace that it stands for
  std::optional<messages::graph::Layout> own_layout{};  // if that is not the traced one's
  Indices row_major_sizes{};  // empty if it was allocated with another layout

  [[nodiscard]] bool is_parameter() const { return !is_allocated; }
};

struct View {
  size_t storage = 0;
  const DataType* type = nullptr;
  Index offset{};
  Indices sizes{};
  Indices strides{};

  [[nodiscard]] Index address(const Indices& coordinates) const;
  // Returns the axes whose size is not 1, from the largest stride to the smallest.
  [[nodiscard]] std::vector<size_t> memory_order() const;
  // Whether it has no gaps and no element twice.
  [[nodiscard]] bool is_dense() const;
  bool operator==(const View&) const = default;

  // These return other views of the same storage, and check no size.
  [[nodiscard]] View with_axes(const std::vector<size_t>& axes) const;
  [[nodiscard]] View transposed() const;  // in its last two axes
  [[nodiscard]] View with_new_axis(size_t axis) const;
  [[nodiscard]] View narrowed(size_t axis, const Index& size) const;
  [[nodiscard]] View split(size_t axis, const Index& outer, const Index& inner) const;
  [[nodiscard]] View broadcast(const Indices& wanted) const;
  // Each axis whose stride is 0 gets size 1.
  [[nodiscard]] View without_repeats() const;
};

struct Number {
  expr::Expr formula;
  const DataType* type;

  bool operator==(const Number&) const = default;
};

using Operand = std::variant<View, Number>;

// An operation, or a foreign step: a launch of the user's, a fill or a copy.
struct Node {
  std::shared_ptr<const messages::trace::Step> step;  // it owns only one that a pass has added
  View result{};
  std::vector<Operand> operands{};
  std::vector<size_t> foreign_storages{};  // which a foreign step may read and write
  std::vector<Candidate> candidates{};     // its templates, from the highest priority down
  bool has_users_template = false;

  [[nodiscard]] bool is_foreign() const {
    return !std::holds_alternative<messages::graph::Operation>(*step);
  }
  [[nodiscard]] const messages::graph::Operation& operation() const {
    return std::get<messages::graph::Operation>(*step);
  }
  // Null if it is another kind of operation, or is foreign.
  template <typename Kind>
  [[nodiscard]] const Kind* as() const {
    return is_foreign() ? nullptr : std::get_if<Kind>(&operation().computation);
  }
  [[nodiscard]] const View& view(size_t operand) const {
    return std::get<View>(operands.at(operand));
  }
  // As templates know it, such as "add" or "matmul".
  [[nodiscard]] std::string name() const;
  // The type that it computes in.
  [[nodiscard]] const DataType* type() const;
  // The extents of its loops, without those that a product or an attention sums over.
  [[nodiscard]] Indices extents() const;
  // Returns each storage that it reads, once.
  [[nodiscard]] std::vector<size_t> reads() const;
  [[nodiscard]] std::vector<size_t> writes() const {
    return is_foreign() ? foreign_storages : std::vector{result.storage};
  }
  // Whether its template writes a whole kernel, so that it fuses with nothing.
  [[nodiscard]] bool has_own_kernel() const {
    return !candidates.empty() && candidates.front().writes_kernel;
  }
};

struct Graph {
  Sizes sizes;
  std::vector<Storage> storages{};  // those of the trace, and then those that passes have added
  std::vector<Node> nodes{};
  Index processors{};  // the multiprocessors of the device; 0 stands for those of the target

  // Whether the node sets every element of its result's storage.
  [[nodiscard]] bool writes_whole(const Node& node) const;
  // Appends to a trace's storages a temporary for each one that the passes have added, and
  // marks those that have become prepared weights.
  void append_added_storages(std::vector<messages::trace::Storage>& traced) const;
};

// `results` are temporaries that the caller gets. The graph points into `steps`.
Graph make_graph(const std::vector<messages::trace::Step>& steps,
                 const std::vector<messages::trace::Storage>& storages, Sizes sizes,
                 const std::vector<size_t>& results = {});

// The sizes of a matmul, or of a convolution as a product whose rows are its pixels.
struct ProductSizes {
  Index batches;
  Index rows;
  Index columns;
  Index depth;

  [[nodiscard]] int64_t typical_tiles(int64_t height, int64_t width) const;
};
ProductSizes product_sizes(const Node& node);

// Whether an attention's scale keeps the order of its scores, and nothing is added to them.
bool has_plain_scale(const Node& attention);

Strings formula_texts(const Indices& sizes);

// One line, as `--dump-ir` prints it.
std::string node_text(const Node& node);

}  // namespace precast::compiler
