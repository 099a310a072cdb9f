// Tile operations, in the order of the traced code. Each works on views of memory, so PyTorch's
// views and in-place updates need no operation of their own. Sizes and strides are formulas in
// the normal form of python/precast/sizes, so those with equal text are equal in every call.
#pragma once

#include <set>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/strings.hpp"

namespace precast::fusion {

struct View {
  size_t storage = 0;
  std::string offset{};
  Strings strides{};
  bool is_indirect = true;  // so it may touch any of its storage
  bool is_written = false;
  int part = -1;  // two writes with different parts do not overlap
};

struct Candidate {
  std::string id;
  Strings fits;  // the loop nests that it can stand in
};

struct Operation {
  enum class Role { elementwise, reduction, product, alone, foreign };

  const Json* step;
  Role role = Role::foreign;  // a step that is not the tile library's, such as a user's kernel
  Strings sizes{};
  std::vector<size_t> reduced{};
  std::vector<View> views{};  // the result is last
  std::vector<Candidate> candidates{};
};

struct Member {
  size_t operation;
  std::vector<int> axes;  // the group's, for each of its own; -1 for one of size 1
};

// What becomes one kernel.
struct Group {
  Strings sizes;
  std::vector<Member> members;
};

struct Graph {
  std::vector<Operation> operations{};
  std::set<size_t> outside{};  // the storages that the caller sees
  std::vector<Group> groups{};

  // Whether anything but the group sees what the operation writes.
  [[nodiscard]] bool escapes(size_t operation, const Group& group) const;
  // The member whose template writes the kernel.
  [[nodiscard]] size_t lead_of(const Group& group) const;
};

// With a group for each operation, less those whose results nothing uses. It points into the trace.
Graph read_graph(const Json& trace);
std::string graph_text(const Graph& graph);

}  // namespace precast::fusion
