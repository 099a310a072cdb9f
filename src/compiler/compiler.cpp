#include "compiler/compiler.hpp"

#include <fmt/format.h>

#include "base/match.hpp"
#include "compiler/expand.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrites.hpp"

namespace precast::compiler {
namespace {

// Whether thread blocks share a long row depends on what is fused with its reduction, and the other
// long rows must be split before fusing. So this fuses a copy of the graph first.
std::set<const messages::trace::Step*> steps_with_shared_rows(const Graph& graph,
                                                              const Options& options) {
  const Chip chip(options.target);
  const auto has_long_rows = [&](const Node& node) {
    const auto* reduce = node.as<messages::graph::Reduce>();
    return reduce != nullptr && chip.can_share(product(node.view(0).with_axes(reduce->axes).sizes));
  };
  if (std::ranges::none_of(graph.nodes, has_long_rows)) return {};
  Graph copy = graph;
  split_reductions(copy, chip, [](const Node&) { return true; });
  share_equal_nodes(copy);
  remove_dead_code(copy);
  attach(copy, options);
  std::set<const messages::trace::Step*> steps;
  for (const Group& group : make_groups(copy, options.target)) {
    if (!group.nest.meeting) continue;
    for (const size_t node : group.nest.nodes) steps.insert(copy.nodes[node].step.get());
  }
  return steps;
}

void rewrite(Graph& graph, const Options& options) {
  const auto run = [&](const char* name, const std::function<void(Graph&)>& pass) {
    const auto text = [&] {
      return options.dump ? join(map_to_strings(graph.nodes, node_text), "") : "";
    };
    const std::string before = text();
    pass(graph);
    if (const std::string after = text(); after != before)
      options.dump(fmt::format("// after {}\n{}", name, after));
  };
  run("separate_versions", separate_versions);
  run("share_equal_nodes", share_equal_nodes);
  run("remove_dead_code", remove_dead_code);
  if (is_ascend(options.target) || options.target.backend != "triton") return;
  mark_users_operations(graph, options);
  const Chip chip(options.target);
  run("recognize_attention", recognize_attention);
  run("recognize_gelu", recognize_gelu);
  run("split_attention", [&](Graph& each) { split_attention(each, chip); });
  run("remove_dead_code", remove_dead_code);
  run("split_products", [&](Graph& each) { split_products(each, chip); });
  run("keep_channels_last", keep_channels_last);
  run("lay_out_operands", [&](Graph& each) { lay_out_operands(each, chip); });
  run("split_reductions", [&](Graph& each) {
    const auto shared = steps_with_shared_rows(each, options);
    split_reductions(each, chip,
                     [&](const Node& node) { return shared.contains(node.step.get()); });
  });
  run("share_equal_nodes", share_equal_nodes);
  run("remove_dead_code", remove_dead_code);
  if (!options.weight_jobs.add) return;
  run("prepare_weights", [&](Graph& each) {
    for (Preparation& job : prepare_weights(each, options.weight_jobs.is_prepared))
      options.weight_jobs.add(std::move(job));
  });
}

}  // namespace

std::optional<messages::Place> Launch::place() const {
  return match(*step, [](const auto& each) { return each.place; });
}

std::vector<Launch> compile(Graph& graph, const Options& options) {
  if (graph.processors == 0) graph.processors = options.target.sm_count;
  rewrite(graph, options);
  attach(graph, options);
  if (options.dump)
    options.dump("// after attach\n" + join(map_to_strings(graph.nodes, node_text), ""));
  std::vector<Group> groups = make_groups(graph, options.target);
  if (options.dump) options.dump("// after fuse\n" + groups_text(groups, graph));
  std::vector<Launch> launches = expand(groups, graph, options);
  if (options.dump) options.dump("// after expand\n" + groups_text(groups, graph));
  return launches;
}

Strings imports_of(const std::string& text) {
  const auto has = [&](std::string_view word) { return text.find(word) != std::string::npos; };
  Strings lines;
  if (has("@tilelang.jit")) lines = {"import tilelang", "import tilelang.language as T"};
  if (has("@triton.jit"))
    lines = concatenate({lines, {"import triton", "import triton.language as tl"}});
  if (has("@gluon.jit")) {
    lines = concatenate({lines,
                         {"from triton.experimental import gluon",
                          "from triton.experimental.gluon import language as gl",
                          "from triton.experimental.gluon.language.nvidia import hopper"}});
  }
  if (has("libdevice.")) lines.emplace_back("from triton.language.extra import libdevice");
  return lines;
}

}  // namespace precast::compiler
