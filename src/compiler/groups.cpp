#include "compiler/groups.hpp"

#include <fmt/format.h>

#include "compiler/loops/lower.hpp"
#include "compiler/schedule/access.hpp"
#include "compiler/schedule/fuse.hpp"
#include "compiler/schedule/prologues.hpp"
#include "compiler/schedule/row_readers.hpp"
#include "compiler/schedule/shared_rows.hpp"
#include "compiler/schedule/tile_reductions.hpp"

namespace precast::compiler {
namespace {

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

bool fits(const Candidate& candidate, const std::string& form) {
  return contains(candidate.fits, form);
}

}  // namespace

void Group::narrow(const Strings& forms) {
  for (auto& [node, list] : candidates) {
    const auto is_unfit = [&](const Candidate& each) {
      return std::ranges::none_of(forms, [&](const std::string& form) { return fits(each, form); });
    };
    if (!std::ranges::all_of(list, is_unfit)) std::erase_if(list, is_unfit);
  }
}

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
  if (!is_ascend(target) && target.backend == "triton") {
    reduce_in_readers(nests, graph);
    repeat_in_prologues(nests, graph, Chip(target));
  }
  std::vector<Group> groups;
  for (Nest& nest : nests) {
    const auto can_share = [&](size_t position) {
      const Node& node = graph.nodes[position];
      return std::ranges::any_of(
                 node.candidates,
                 [](const Candidate& each) { return fits(each, form::shared_row); }) ||
             kind_of(node) != Nest::Kind::reduction;
    };
    if (should_share_rows(nest, Chip(target)) && std::ranges::all_of(nest.nodes, can_share)) {
      Nest clearing = add_meeting(nest, graph);
      std::vector<Candidate>& own = graph.nodes.back().candidates;
      own = {built_in_templates(graph.nodes.back(), graph, target).back()};
      groups.push_back({std::move(clearing), {{graph.nodes.size() - 1, own}}});
    }
    Group& group = groups.emplace_back(Group{std::move(nest)});
    for (const size_t node : group.nest.nodes)
      group.candidates[node] = graph.nodes[node].candidates;
    if (group.nest.kind == Nest::Kind::opaque) continue;
    // A template that writes a whole kernel cannot be used once its operation is fused.
    for (auto& [node, list] : group.candidates)
      std::erase_if(list, [](const Candidate& each) { return each.writes_kernel; });
    if (group.nest.kind == Nest::Kind::reduction) {
      const std::string preferred =
          group.nest.meeting ? form::shared_row : preferred_form(group.nest);
      // Triton takes up to a minute for a long unrolled loop, so tuning does not try one.
      const bool may_unroll =
          preferred == form::unrolled || group.nest.extent_of(Role::reduced).range().high <= 32;
      std::erase_if(group.candidates[group.nest.lead], [&](const Candidate& each) {
        return (fits(each, form::shared_row) && !group.nest.meeting) ||
               (fits(each, form::unrolled) && !may_unroll);
      });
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

}  // namespace precast::compiler
