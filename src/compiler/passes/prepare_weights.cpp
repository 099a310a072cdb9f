#include "compiler/passes/prepare_weights.hpp"

#include <fmt/format.h>

#include <set>

#include "base/hash.hpp"
#include "compiler/passes/builder.hpp"

namespace precast::compiler {
namespace {

namespace trace = messages::trace;

// A result of at most this size is kept even if it is larger than its sources.
constexpr int64_t small_bytes = 16 << 10;

// What is known of a storage that has the same content in every call.
struct Fixed {
  std::string digest{};  // empty if the storage is not fixed
  int64_t bytes = 0;     // that the model must keep, to have it or to compute it in a call
  bool uses_weights = false;
  bool has_work = false;  // it is more than a copy or a cast, which its reader could do for free
  bool is_kept = false;
};

bool is_fixed(const View& view) {
  const auto is_constant = [](const Index& each) { return each.constant().has_value(); };
  return is_constant(view.offset) && std::ranges::all_of(view.sizes, is_constant) &&
         std::ranges::all_of(view.strides, is_constant);
}

class Preparer {
 public:
  explicit Preparer(Graph& graph)
      : graph_(graph), writers_(graph.storages.size()), fixed_(graph.storages.size()) {
    for (size_t position = 0; position < graph.nodes.size(); ++position) {
      for (const size_t storage : graph.nodes[position].writes())
        writers_[storage].push_back(position);
    }
    for (size_t storage = 0; storage < fixed_.size(); ++storage) {
      if (const auto& weight = graph.storages[storage].weight)
        fixed_[storage] = {weight->path, bytes_of(storage), true};
    }
    find_fixed_storages();
  }

  std::vector<Preparation> run(const std::function<bool(const std::string&)>& is_prepared) {
    std::vector<bool> is_used;
    for (const Storage& storage : graph_.storages) is_used.push_back(storage.is_visible);
    std::vector<Node> staying;
    for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node) {
      const size_t result = node->result.storage;
      if (!node->is_foreign() && is_known(result) && (fixed_[result].is_kept || !is_used[result]))
        continue;
      for (const size_t storage : node->reads()) is_used[storage] = true;
      staying.push_back(*node);
    }
    std::vector<size_t> kept;
    std::vector<size_t> fresh;
    std::set<std::string> paths;
    for (size_t storage = 0; storage < fixed_.size(); ++storage) {
      if (!is_used[storage] || !fixed_[storage].is_kept) continue;
      kept.push_back(storage);
      const std::string& path = fixed_[storage].digest;
      if (!is_prepared(path) && paths.insert(path).second) fresh.push_back(storage);
    }
    std::vector<Preparation> preparations;
    for (const Job& job : jobs_for(fresh)) preparations.push_back(preparation_of(job));
    for (const size_t storage : kept) {
      graph_.storages[storage].weight = weight_for(storage);
      graph_.storages[storage].is_allocated = false;
    }
    graph_.nodes.assign(staying.rbegin(), staying.rend());
    return preparations;
  }

 private:
  struct Job {
    std::set<size_t> results{};
    std::set<size_t> storages{};
  };

  [[nodiscard]] bool is_known(size_t storage) const { return !fixed_[storage].digest.empty(); }

  [[nodiscard]] int64_t bytes_of(size_t storage) const {
    const Storage& about = graph_.storages[storage];
    return about.type == nullptr ? 0 : about.elements.constant().value_or(0) * about.type->bytes;
  }

  [[nodiscard]] trace::Weight weight_for(size_t storage) const {
    const Storage& about = graph_.storages[storage];
    return {fixed_[storage].digest, {}, std::string(about.type->name), {about.elements.typical()}};
  }

  [[nodiscard]] bool is_fixed_node(const Node& node) const {
    return !node.is_foreign() && !node.has_users_template && is_fixed(node.result) &&
           std::ranges::all_of(node.operands, [&](const Operand& operand) {
             const View* view = std::get_if<View>(&operand);
             return view == nullptr ? std::get<Number>(operand).formula.is_literal()
                                    : is_known(view->storage) && is_fixed(*view);
           });
  }

  void find_fixed_storages() {
    std::vector<bool> varies;
    for (const Storage& storage : graph_.storages)
      varies.push_back(storage.is_visible || storage.is_foreign || !storage.elements.constant());
    for (size_t position = 0; position < graph_.nodes.size(); ++position) {
      const Node& node = graph_.nodes[position];
      // What is read before its last write must have its earlier content at that time.
      for (const size_t storage : node.reads())
        varies[storage] = varies[storage] || !is_known(storage);
      if (node.is_foreign()) continue;
      const size_t result = node.result.storage;
      if (!is_fixed_node(node)) varies[result] = true;
      if (!varies[result] && writers_[result].back() == position) fixed_[result] = describe(result);
    }
  }

  [[nodiscard]] Fixed describe(size_t storage) const {
    const Storage& about = graph_.storages[storage];
    Fixed fixed{.has_work = about.must_be_stored || writers_[storage].size() > 1};
    std::string recipe = fmt::format("{} {}", about.type->name, bytes_of(storage));
    std::set<size_t> sources;
    for (const size_t position : writers_[storage]) {
      const Node& node = graph_.nodes[position];
      recipe += to_text(messages::encode(operation_of(node, [](size_t) { return 0; }, false)));
      for (const Operand& operand : node.operands) {
        if (const View* view = std::get_if<View>(&operand)) {
          recipe += " " + fixed_[view->storage].digest;
          sources.insert(view->storage);
        }
      }
      fixed.uses_weights |= node.as<messages::graph::Table>() != nullptr;
      fixed.has_work |= node.name() != "copy" && node.name() != "cast";
    }
    for (const size_t source : sources) {
      const Fixed& other = fixed_[source];
      fixed.bytes += other.bytes;
      fixed.uses_weights |= other.uses_weights;
      fixed.has_work |= other.has_work && !other.is_kept;
    }
    const int64_t own = bytes_of(storage);
    fixed.is_kept = fixed.uses_weights && (fixed.has_work || own < fixed.bytes) &&
                    (about.must_be_stored || own <= std::max(small_bytes, fixed.bytes / 4 * 5));
    if (fixed.is_kept) fixed.bytes = own;
    fixed.digest = sha256(recipe);
    return fixed;
  }

  // Results that share a source are computed together.
  [[nodiscard]] std::vector<Job> jobs_for(const std::vector<size_t>& results) const {
    std::vector<Job> jobs;
    for (const size_t result : results) {
      Job job{{result}};
      for (std::vector<size_t> waiting{result}; !waiting.empty();) {
        const size_t storage = waiting.back();
        waiting.pop_back();
        if (!job.storages.insert(storage).second) continue;
        for (const size_t position : writers_[storage])
          std::ranges::copy(graph_.nodes[position].reads(), std::back_inserter(waiting));
      }
      const auto shares_a_weight = [&](const Job& other) {
        return std::ranges::any_of(job.storages, [&](size_t storage) {
          return graph_.storages[storage].weight && other.storages.contains(storage);
        });
      };
      const auto host = std::ranges::find_if(jobs, shares_a_weight);
      if (host == jobs.end()) {
        jobs.push_back(std::move(job));
      } else {
        host->results.merge(job.results);
        host->storages.merge(job.storages);
      }
    }
    return jobs;
  }

  [[nodiscard]] Preparation preparation_of(const Job& job) const {
    Preparation preparation;
    std::map<size_t, size_t> numbers;
    std::set<size_t> positions;
    for (const size_t storage : job.storages) {
      const Storage& about = graph_.storages[storage];
      numbers[storage] = preparation.storages.size();
      positions.insert(writers_[storage].begin(), writers_[storage].end());
      trace::Storage& made = preparation.storages.emplace_back();
      made.layout = {{about.elements.formula().text()}, {"1"}, std::string(about.type->name)};
      made.weight = job.results.contains(storage) ? weight_for(storage) : about.weight;
      if (made.weight) {
        made.parameter = about.name.empty() ? "weight" : about.name;
      } else {
        made.bytes = std::to_string(bytes_of(storage));
      }
    }
    for (const size_t position : positions) {
      preparation.steps.emplace_back(operation_of(
          graph_.nodes[position], [&](size_t storage) { return numbers.at(storage); }, true));
    }
    return preparation;
  }

  // The node's views may have changed since it was traced.
  static messages::graph::Operation operation_of(const Node& node,
                                                 const std::function<size_t(size_t)>& number_for,
                                                 bool keeps_origin) {
    messages::graph::Operation operation =
        keeps_origin ? node.operation()
                     : messages::graph::Operation{{}, node.operation().computation, {}};
    const auto renumbered = [&](View view) {
      view.storage = number_for(view.storage);
      return view;
    };
    operation.result = to_message(renumbered(node.result));
    operation.operands.clear();
    for (const Operand& operand : node.operands) {
      const View* view = std::get_if<View>(&operand);
      operation.operands.push_back(
          to_message(view != nullptr ? Operand(renumbered(*view)) : operand));
    }
    return operation;
  }

  Graph& graph_;
  std::vector<std::vector<size_t>> writers_;  // by storage, the positions of nodes
  std::vector<Fixed> fixed_;                  // by storage
};

}  // namespace

std::vector<Preparation> prepare_weights(
    Graph& graph, const std::function<bool(const std::string& path)>& is_prepared) {
  return Preparer(graph).run(is_prepared);
}

}  // namespace precast::compiler
