// Attach and Fuse: from a graph to loop nests, each with the templates that could write it.
#pragma once

#include "compiler/compiler.hpp"

namespace precast::compiler {

// A nest, with the templates that are still possible for each of its nodes.
struct Group {
  Nest nest;
  std::map<size_t, std::vector<Candidate>> candidates{};

  // Keeps the templates that fit one of these forms. A node that has none keeps what it has, since
  // only a pointwise operation's expression is then used.
  void narrow(const Strings& forms);
};

UserTemplates::Query query_for(const Node& node, const Graph& graph);
// A user's template is offered each operation as the user's code has written it.
void mark_users_operations(Graph& graph, const Options& options);
void attach(Graph& graph, const Options& options);
std::vector<Group> make_groups(Graph& graph, const TileTarget& target);

// Returns the forms of the lead's templates that suit the whole nest.
Strings possible_forms(const Group& group, const Graph& graph);
// As `--dump-ir` prints them.
std::string groups_text(const std::vector<Group>& groups, const Graph& graph);

}  // namespace precast::compiler
