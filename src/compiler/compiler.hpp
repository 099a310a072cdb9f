// From a graph of PyTorch's operations to the source of kernels. It does no I/O and runs no Python.
//
//   rewrite  simplifies the graph, chooses layouts, and splits what would not fill the chip
//   attach   gives each operation the templates whose constraints it meets
//   fuse     turns the operations into loop nests, and joins those that can share a kernel
//   expand   tiles each nest by its first template, and writes a kernel for one nest or several
#pragma once

#include "compiler/codegen/library.hpp"
#include "compiler/passes/prepare_weights.hpp"

namespace precast::compiler {

// The templates that users have registered, which only Python can consult.
struct UserTemplates {
  using Query = messages::templates::Query;

  std::function<messages::templates::Candidates(std::vector<Query>)> find_candidates{};
  std::function<Kernel(Query, const std::string& template_id)> render{};
};

// What a model does when it is opened.
struct WeightJobs {
  std::function<bool(const std::string& path)> is_prepared{};
  std::function<void(Preparation)> add{};
};

struct Options {
  TileTarget target;
  const Library* library;
  UserTemplates user_templates{};                        // empty if there are none
  std::map<std::string, std::string> tuned_templates{};  // a template's id, by site
  std::function<void(const std::string&)> dump{};        // gets the graph after each pass
  std::function<Location(const std::optional<messages::Place>&)> locate{};  // for errors
  // Whether a kernel may start while the one before it ends: programmatic dependent launch.
  bool overlaps_launches = false;
  WeightJobs weight_jobs{};  // empty unless the graph is of a model's method
};

struct Launch {
  std::shared_ptr<const messages::trace::Step> step;  // of the nest's lead
  // The rest is empty for a foreign step.
  std::string name{};    // shared by launches of the same kernel
  std::string site{};    // how the tuning file names this launch
  Strings candidates{};  // the ids of the templates that could write it
  Kernel kernel{};       // its storages are the graph's
  Strings helpers{};     // the definitions of the functions that it calls
  std::optional<messages::trace::Work> work{};

  [[nodiscard]] bool is_foreign() const { return name.empty(); }
  [[nodiscard]] std::optional<messages::Place> place() const;
};

// It may add storages to the graph. Throws Error.
std::vector<Launch> compile(Graph& graph, const Options& options);

// The import statements that the source of these kernels needs.
Strings imports_of(const std::string& text);

}  // namespace precast::compiler
