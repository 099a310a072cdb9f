// Tile operations, in the order of the traced code. Each works on views of memory, so PyTorch's
// views and in-place updates need no operation of their own. Sizes and strides are formulas in
// the normal form of python/precast/sizes, so those with equal text are equal in every call.
#pragma once

#include <set>

#include "base/error.hpp"
#include "base/strings.hpp"
#include "messages/trace.hpp"

namespace precast::fusion {

using Steps = std::vector<messages::trace::Step>;

// The part of a storage that an operation reads or writes.
struct View {
  size_t storage = 0;
  std::string offset{};
  Strings strides{};
  bool is_indirect = true;  // so it may touch any element of its storage
  bool is_written = false;
  int part = -1;  // two writes with different parts, neither of them -1, do not overlap
};

using Candidate = messages::fusion::Candidate;

struct Operation {
  enum class Role {
    elementwise,
    reduction,
    product,
    unfused,  // it always has a kernel to itself
    foreign,  // a step that is not the tile library's, such as a user's kernel
  };

  const messages::trace::Step* step;
  Role role = Role::foreign;
  std::vector<View> views{};  // the result is last
  std::vector<Candidate> candidates{};

  // It must not be foreign.
  [[nodiscard]] const messages::fusion::Operation& traced() const {
    return std::get<messages::fusion::Operation>(*step);
  }
};

struct Member {
  size_t operation;
  std::vector<int> axes;  // the group's axis for each of its own, or -1 for one of size 1
};

// The operations that become one kernel.
struct Group {
  Strings sizes;
  std::vector<Member> members;
};

struct Graph {
  std::vector<Operation> operations{};
  std::set<size_t> visible{};  // the storages that the caller sees
  std::vector<Group> groups{};

  // Whether the operation's result is used outside the group, and so must be stored.
  [[nodiscard]] bool escapes(size_t operation, const Group& group) const;
  // The member whose template writes the kernel.
  [[nodiscard]] size_t lead_of(const Group& group) const;
};

// Makes a group of each operation, and drops those whose results are unused. `results` are the
// temporaries that the caller gets. The graph points into `steps`.
Graph make_graph(const Steps& steps, const std::vector<messages::trace::Storage>& storages,
                 const std::vector<size_t>& results = {});
// As `--dump-ir` prints it.
std::string graph_text(const Graph& graph);

}  // namespace precast::fusion
