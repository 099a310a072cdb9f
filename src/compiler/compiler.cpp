#include "compiler/compiler.hpp"

#include <fmt/format.h>

#include "base/match.hpp"
#include "compiler/codegen/kernels.hpp"
#include "compiler/loops/lower.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrites.hpp"
#include "compiler/schedule/access.hpp"
#include "compiler/schedule/fuse.hpp"
#include "compiler/schedule/tile_reductions.hpp"
#include "compiler/schedule/work.hpp"

namespace precast::compiler {
namespace {

UserTemplates::Query query_for(const Node& node, const Graph& graph) {
  UserTemplates::Query query{node.operation(), node.name(), {}, {}, false};
  for (const Index& extent : node.extents())
    query.limits.push_back(static_cast<int64_t>(std::min(extent.range().high, 0x1p62L)));
  const auto describe = [&](const View& view, messages::graph::View& traced) {
    const Index& elements = graph.storages[view.storage].elements;
    traced.storage = view.storage;
    query.elements.push_back(elements.formula().text());
    query.is_wide |= std::max(elements.magnitude(), product(view.sizes).magnitude()) >= 0x1p30L;
  };
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (const auto* view = std::get_if<View>(&node.operands[i])) {
      describe(*view, std::get<messages::graph::View>(query.operation.operands[i]));
    } else {
      query.elements.emplace_back("0");
    }
  }
  describe(node.result, query.operation.result);
  return query;
}

Error no_template_error(const Node& node, const Strings& reasons, const Options& options) {
  const messages::graph::Operation& operation = node.operation();
  const std::string within =
      operation.label == node.name() ? "" : fmt::format(", a part of `{}`", operation.label);
  return {
      ExitStatus::failed,
      {{fmt::format("no {} template covers this `{}` of {}{}", options.target.backend, node.name(),
                    node.type()->name, within),
        options.locate ? options.locate(operation.place) : Location{}, "", join(reasons, "\n")}}};
}

messages::templates::Candidates ask_users_templates(const Graph& graph, const Options& options) {
  if (!options.user_templates.find_candidates) return {};
  std::vector<UserTemplates::Query> queries;
  for (const Node& node : graph.nodes) {
    if (!node.is_foreign()) queries.push_back(query_for(node, graph));
  }
  return options.user_templates.find_candidates(std::move(queries));
}

// A user's template is offered each operation as the user's code has written it.
void mark_users_operations(Graph& graph, const Options& options) {
  const auto found = ask_users_templates(graph, options).by_query;
  auto candidates = found.begin();
  for (Node& node : graph.nodes) {
    if (node.is_foreign() || candidates == found.end()) continue;
    node.has_users_template = std::ranges::any_of(*candidates++, [](const Candidate& each) {
      return each.writes_kernel && !each.unmet_constraint;
    });
  }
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
  run("split_attention", [&](Graph& each) { split_attention(each, chip); });
  run("recognize_attention", recognize_attention);
  run("remove_dead_code", remove_dead_code);
  run("split_products", [&](Graph& each) { split_products(each, chip); });
  run("keep_channels_last", keep_channels_last);
  run("lay_out_operands", [&](Graph& each) { lay_out_operands(each, chip); });
  run("split_reductions", [&](Graph& each) { split_reductions(each, chip); });
  run("share_equal_nodes", share_equal_nodes);
  run("remove_dead_code", remove_dead_code);
}

void attach(Graph& graph, const Options& options) {
  messages::templates::Candidates from_users = ask_users_templates(graph, options);
  Diagnostics problems;
  size_t query = 0;
  for (Node& node : graph.nodes) {
    if (node.is_foreign()) continue;
    std::vector<Candidate> all = built_in_templates(node, graph, options.target);
    std::erase_if(all, [&](const Candidate& each) { return contains(from_users.ids, each.id); });
    if (query < from_users.by_query.size())
      std::ranges::move(from_users.by_query[query++], std::back_inserter(all));
    std::ranges::sort(
        all, {}, [](const Candidate& c) { return std::pair{-c.priority, std::string_view(c.id)}; });
    Strings reasons;
    for (Candidate& each : all) {
      if (each.unmet_constraint) {
        reasons.push_back(fmt::format("{} needs that {}", each.id, *each.unmet_constraint));
      } else {
        node.candidates.push_back(std::move(each));
      }
    }
    if (node.candidates.empty()) problems.add(no_template_error(node, reasons, options));
  }
  problems.throw_if_failed();
}

bool fits(const Candidate& candidate, const std::string& form) {
  return contains(candidate.fits, form);
}

// A nest, with the templates that are still possible for each of its nodes.
struct Group {
  Nest nest;
  std::map<size_t, std::vector<Candidate>> candidates{};

  // Keeps the templates that fit one of these forms. A node that has none keeps what it has, since
  // only a pointwise operation's expression is then used.
  void narrow(const Strings& forms) {
    for (auto& [node, list] : candidates) {
      const auto is_unfit = [&](const Candidate& each) {
        return std::ranges::none_of(forms,
                                    [&](const std::string& form) { return fits(each, form); });
      };
      if (!std::ranges::all_of(list, is_unfit)) std::erase_if(list, is_unfit);
    }
  }
};

// Returns the forms of the lead's templates that suit the whole nest.
Strings possible_forms(const Group& group, const Graph& graph) {
  const Nest& nest = group.nest;
  const bool is_pointwise = nest.kind == Nest::Kind::pointwise;
  Strings forms;
  for (const Candidate& candidate : group.candidates.at(nest.lead)) {
    const std::string& own = candidate.fits.at(0);
    const bool suits_all = std::ranges::all_of(group.candidates, [&](const auto& each) {
      const bool has_a_say = is_pointwise || kind_of(graph.nodes[each.first]) == nest.kind;
      return !has_a_say ||
             std::ranges::any_of(each.second, [&](const Candidate& c) { return fits(c, own); });
    });
    const bool needs_flat = own == form::flat || own == form::no_tail;
    if (suits_all && (!needs_flat || is_flat(nest))) forms.push_back(own);
  }
  if (forms.empty()) forms.emplace_back(is_pointwise ? form::two_dimensional : form::long_row);
  return forms;
}

std::vector<Group> make_groups(Graph& graph, const TileTarget& target) {
  std::vector<Nest> nests = fuse(graph);
  if (!is_ascend(target)) reduce_in_tiles(nests, graph, Chip(target));
  std::vector<Group> groups;
  for (Nest& nest : nests) {
    Group& group = groups.emplace_back(Group{std::move(nest)});
    for (const size_t node : group.nest.nodes)
      group.candidates[node] = graph.nodes[node].candidates;
    if (group.nest.kind == Nest::Kind::opaque) continue;
    // A template that writes a whole kernel cannot be used once its operation is fused.
    for (auto& [node, list] : group.candidates)
      std::erase_if(list, [](const Candidate& each) { return each.writes_kernel; });
    if (group.nest.kind == Nest::Kind::reduction) {
      const std::string preferred = preferred_form(group.nest);
      std::ranges::stable_partition(group.candidates[group.nest.lead],
                                    [&](const Candidate& each) { return fits(each, preferred); });
    }
    group.narrow(possible_forms(group, graph));
  }
  return groups;
}

std::string groups_text(const std::vector<Group>& groups, const Graph& graph) {
  std::string text;
  for (const Group& group : groups) {
    const Strings extents = map_to_strings(
        group.nest.axes, [](const Axis& axis) { return axis.extent.formula().text(); });
    text += fmt::format("group [{}]\n", join(extents, ", "));
    for (const auto& [position, candidates] : group.candidates) {
      Node node = graph.nodes[position];
      node.candidates = candidates;
      text += node_text(node);
    }
  }
  return text;
}

std::string stem_of(const Nest& nest, const Graph& graph) {
  constexpr size_t most_words = 4;
  Strings words;
  for (const size_t node : nest.nodes) {
    const std::string& label = graph.nodes[node].operation().label;
    if (is_identifier(label) && !contains(words, label) && words.size() < most_words)
      words.push_back(label);
  }
  words.emplace_back("kernel");
  return join(words, "_");
}

class Expander {
 public:
  Expander(Graph& graph, const Options& options) : graph_(graph), options_(options) {}

  std::vector<Launch> run(std::vector<Group>& groups) {
    std::vector<Launch> launches;
    std::vector<Plan> plans;
    for (Group& group : groups) {
      Launch& launch = launches.emplace_back(Launch{graph_.nodes[group.nest.lead].step});
      plans.push_back(graph_.nodes[group.nest.lead].is_foreign() ? Plan{} : plan(group, launch));
    }
    for (size_t i = 0; i < groups.size(); ++i) {
      if (!launches[i].is_foreign()) finish(groups[i], plans[i], launches[i]);
    }
    return launches;
  }

 private:
  // What the launches of one kernel share.
  struct Shared {
    Indices offsets{};
    std::vector<bool> varies{};
    std::string name{};
    std::string text{};
    Strings parameter_names{};
  };
  struct Plan {
    std::optional<Tiled> tiled{};
    Shared* shared = nullptr;
  };

  Kernel write(const Group& group, const Tiled& tiled, Stage stage) {
    // An inlined node may be in several groups, with another template in each.
    for (const auto& [node, chosen] : group.candidates) graph_.nodes[node].candidates = chosen;
    Source source(graph_, tiled, options_.target, std::move(stage));
    return options_.target.backend == "tilelang" ? write_tilelang(source)
                                                 : write_triton(source, *options_.library);
  }

  // Leaves each node with one template. The lead takes the tuned one, or else its first.
  Plan plan(Group& group, Launch& launch) {
    launch.name = stem_of(group.nest, graph_);
    const int ordinal = ++site_counts_[launch.name];
    launch.site = ordinal == 1 ? launch.name : fmt::format("{}#{}", launch.name, ordinal);
    std::vector<Candidate>& leading = group.candidates[group.nest.lead];
    if (group.nest.kind == Nest::Kind::opaque)
      std::erase_if(leading, [](const Candidate& each) { return !each.writes_kernel; });
    launch.candidates = map_to_strings(leading, [](const Candidate& each) { return each.id; });
    if (const auto tuned = options_.tuned_templates.find(launch.site);
        tuned != options_.tuned_templates.end() && contains(launch.candidates, tuned->second))
      std::erase_if(leading, [&](const Candidate& each) { return each.id != tuned->second; });
    leading.resize(1);

    Plan plan;
    Draft draft;
    if (group.nest.kind == Nest::Kind::opaque) {
      launch.kernel = options_.user_templates.render(
          query_for(graph_.nodes[group.nest.lead], graph_), leading[0].id);
    } else {
      const std::string form = possible_forms(group, graph_).front();
      group.narrow({form});
      for (auto& [node, list] : group.candidates) list.resize(1);
      plan.tiled = tile(group.nest, leading[0], form, options_.target);
      launch.kernel = write(group, *plan.tiled, &draft);
    }
    std::string key = launch.name + launch.kernel.text;
    for (const auto& parameter : launch.kernel.parameters)
      key += match(parameter, [](const auto& each) { return each.type; });
    plan.shared =
        &shared_.try_emplace(key, Shared{draft.offsets, std::vector<bool>(draft.offsets.size())})
             .first->second;
    for (size_t i = 0; i < draft.offsets.size(); ++i) {
      if (draft.offsets[i] != plan.shared->offsets[i] || !draft.offsets[i].constant())
        plan.shared->varies[i] = true;
    }
    return plan;
  }

  void finish(const Group& group, const Plan& plan, Launch& launch) {
    Shared& shared = *plan.shared;
    if (plan.tiled) launch.kernel = write(group, *plan.tiled, Final{shared.varies});
    if (shared.name.empty()) {
      const int ordinal = ++name_counts_[launch.name];
      shared.name = ordinal == 1 ? launch.name : fmt::format("{}_{}", launch.name, ordinal);
      shared.text = replace_all(launch.kernel.text, fmt::format("def {}", name_placeholder),
                                "def " + shared.name);
      for (const auto& parameter : launch.kernel.parameters)
        shared.parameter_names.push_back(
            match(parameter, [](const auto& each) { return each.name; }));
    }
    launch.name = shared.name;
    launch.kernel.text = shared.text;
    for (size_t i = 0; i < launch.kernel.parameters.size(); ++i)
      match(launch.kernel.parameters[i],
            [&](auto& each) { each.name = shared.parameter_names.at(i); });
    if (!plan.tiled) return;
    launch.helpers = options_.library->helpers_for(shared.text);
    launch.work = work_of(group.nest, graph_);
  }

  Graph& graph_;
  const Options& options_;
  std::map<std::string, int> site_counts_;  // by stem
  std::map<std::string, int> name_counts_;
  std::map<std::string, Shared> shared_;  // by the text of a draft
};

}  // namespace

std::optional<messages::Place> Launch::place() const {
  return match(*step, [](const auto& each) { return each.place; });
}

std::vector<Launch> compile(Graph& graph, const Options& options) {
  rewrite(graph, options);
  attach(graph, options);
  if (options.dump)
    options.dump("// after attach\n" + join(map_to_strings(graph.nodes, node_text), ""));
  std::vector<Group> groups = make_groups(graph, options.target);
  if (options.dump) options.dump("// after fuse\n" + groups_text(groups, graph));
  std::vector<Launch> launches = Expander(graph, options).run(groups);
  if (options.dump) options.dump("// after expand\n" + groups_text(groups, graph));
  return launches;
}

Strings imports_of(const std::string& text) {
  const auto has = [&](std::string_view word) { return text.find(word) != std::string::npos; };
  Strings lines;
  if (has("@tilelang.jit")) lines = {"import tilelang", "import tilelang.language as T"};
  if (has("@triton.jit"))
    lines = concatenate({lines, {"import triton", "import triton.language as tl"}});
  if (has("libdevice.")) lines.emplace_back("from triton.language.extra import libdevice");
  return lines;
}

}  // namespace precast::compiler
