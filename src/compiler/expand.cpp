#include "compiler/expand.hpp"

#include <fmt/format.h>

#include "base/match.hpp"
#include "compiler/codegen/kernels.hpp"
#include "compiler/schedule/joins.hpp"
#include "compiler/schedule/work.hpp"

namespace precast::compiler {
namespace {

std::string stem_of(const Nest& nest, const Graph& graph) {
  constexpr size_t most_words = 4;
  Strings words;
  for (const size_t node : nest.nodes) {
    const std::string& label = graph.nodes[node].operation().label;
    if (is_identifier(label) && !contains(words, label) && words.size() < most_words)
      words.push_back(label);
  }
  words.emplace_back();
  return join(words, "_");
}

std::string numbered(const std::string& stem, char separator, std::map<std::string, int>& counts) {
  const int ordinal = ++counts[stem];
  return ordinal == 1 ? stem : fmt::format("{}{}{}", stem, separator, ordinal);
}

std::string with_types(std::string key, const Kernel& kernel) {
  for (const auto& parameter : kernel.parameters)
    key += match(parameter, [](const auto& each) { return each.type; });
  return key;
}

class Expander {
 public:
  Expander(std::vector<Group>& groups, Graph& graph, const Options& options)
      : groups_(groups), graph_(graph), options_(options), plans_(groups.size()) {}

  std::vector<Launch> run() {
    const std::vector<std::vector<size_t>> members = choose_launches();
    std::vector<Launch> launches;
    for (size_t i = 0; i < members.size(); ++i) {
      Launch& launch = launches.emplace_back(Launch{lead_of(members[i][0]).step});
      if (lead_of(members[i][0]).is_foreign()) continue;
      const bool is_awaited = i + 1 < members.size() && waits_first(lead_of(members[i + 1][0]));
      plan(members[i], is_awaited, launch);
    }
    for (size_t i = 0; i < members.size(); ++i) {
      if (!launches[i].site.empty()) finish(members[i], launches[i]);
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
    std::string stem{};
    std::string site{};
    std::optional<Tiled> tiled{};
    Kernel kernel{};
    Shared* shared = nullptr;
  };

  [[nodiscard]] const Node& lead_of(size_t group) const {
    return graph_.nodes[groups_[group].nest.lead];
  }

  // Only such a step may start before the one before it has ended.
  static bool waits_first(const Node& node) {
    const auto* call = std::get_if<messages::trace::KernelCall>(node.step.get());
    return call != nullptr ? call->waits_first : !node.is_foreign() && !node.has_own_kernel();
  }

  // `beside` is the number of thread blocks that other nests have in the same launch.
  [[nodiscard]] Tiled tile_of(const Group& group, int64_t beside) const {
    return tile(group.nest, group.candidates.at(group.nest.lead)[0],
                possible_forms(group, graph_).front(), options_.target, beside);
  }

  // The launches are those of the untuned tiles, so that tuning compares the same work.
  std::vector<std::vector<size_t>> choose_launches() {
    std::vector<const Nest*> nests;
    std::map<std::string, int> site_counts;
    for (size_t i = 0; i < groups_.size(); ++i) {
      const Group& group = groups_[i];
      nests.push_back(&group.nest);
      untuned_.push_back(group.nest.kind == Nest::Kind::opaque ? std::nullopt
                                                               : std::optional(tile_of(group, 0)));
      if (lead_of(i).is_foreign()) continue;
      plans_[i].stem = stem_of(group.nest, graph_);
      plans_[i].site = numbered(plans_[i].stem + "kernel", '#', site_counts);
    }
    return join_launches(nests, untuned_, graph_, options_.target);
  }

  Kernel write(const Group& group, const Tiled& tiled, Stage stage) {
    // An inlined node may be in several groups, with another template in each.
    for (const auto& [node, chosen] : group.candidates) graph_.nodes[node].candidates = chosen;
    Source source(graph_, tiled, options_.target, std::move(stage));
    return options_.target.backend == "tilelang" ? write_tilelang(source)
                                                 : write_triton(source, *options_.library);
  }

  // Leaves the lead with one template: the tuned one, or else its first. Returns the ids of all.
  Strings choose_template(Group& group, const std::string& site) const {
    std::vector<Candidate>& leading = group.candidates[group.nest.lead];
    if (group.nest.kind == Nest::Kind::opaque)
      std::erase_if(leading, [](const Candidate& each) { return !each.writes_kernel; });
    Strings ids = map_to_strings(leading, [](const Candidate& each) { return each.id; });
    if (const auto tuned = options_.tuned_templates.find(site);
        tuned != options_.tuned_templates.end() && contains(ids, tuned->second))
      std::erase_if(leading, [&](const Candidate& each) { return each.id != tuned->second; });
    leading.resize(1);
    return ids;
  }

  void plan(const std::vector<size_t>& members, bool is_awaited, Launch& launch) {
    launch.site = plans_[members[0]].site;
    const auto blocks_of = [&](size_t member) {
      const std::optional<Tiled>& tiled = untuned_[member];
      return tiled ? tiled->program_count().typical() : 0;
    };
    int64_t blocks = 0;
    for (const size_t member : members) blocks += blocks_of(member);
    for (const size_t member : members) {
      Group& group = groups_[member];
      const Strings ids = choose_template(group, launch.site);
      if (member == members[0]) launch.candidates = ids;
      Draft draft;
      Plan& own = plans_[member];
      if (group.nest.kind == Nest::Kind::opaque) {
        const std::string& id = group.candidates[group.nest.lead][0].id;
        own.kernel = id == hopper_attention_id && !lead_of(member).has_users_template
                         ? write_hopper_attention(lead_of(member), graph_)
                         : options_.user_templates.render(query_for(lead_of(member), graph_), id);
      } else {
        Tiled& tiled = own.tiled.emplace(tile_of(group, blocks - blocks_of(member)));
        tiled.is_part = members.size() > 1;
        tiled.starts_early = options_.overlaps_launches;
        tiled.lets_next_start = options_.overlaps_launches && is_awaited;
        group.narrow({tiled.form});
        for (auto& [node, list] : group.candidates) list.resize(1);
        own.kernel = write(group, tiled, &draft);
      }
      own.shared = &share(with_types(own.stem + own.kernel.text, own.kernel), draft);
    }
  }

  Shared& share(const std::string& key, const Draft& draft) {
    Shared& shared =
        shared_.try_emplace(key, Shared{draft.offsets, std::vector<bool>(draft.offsets.size())})
            .first->second;
    for (size_t i = 0; i < draft.offsets.size(); ++i) {
      if (draft.offsets[i] != shared.offsets[i] || !draft.offsets[i].constant())
        shared.varies[i] = true;
    }
    return shared;
  }

  // Gives the kernel the text and the names of the first one that is equal to it.
  void name_as(Shared& shared, const std::string& stem, Kernel& kernel) {
    if (shared.name.empty()) {
      shared.name = numbered(stem, '_', name_counts_);
      shared.text =
          replace_all(kernel.text, fmt::format("def {}", name_placeholder), "def " + shared.name);
      for (const auto& parameter : kernel.parameters)
        shared.parameter_names.push_back(
            match(parameter, [](const auto& each) { return each.name; }));
    }
    kernel.text = shared.text;
    for (size_t i = 0; i < kernel.parameters.size(); ++i)
      match(kernel.parameters[i], [&](auto& each) { each.name = shared.parameter_names.at(i); });
  }

  void finish(const std::vector<size_t>& members, Launch& launch) {
    std::vector<Part> parts;
    std::vector<const Nest*> nests;
    for (const size_t member : members) {
      Plan& own = plans_[member];
      if (own.tiled) own.kernel = write(groups_[member], *own.tiled, Final{own.shared->varies});
      name_as(*own.shared, own.stem + (members.size() > 1 ? "part" : "kernel"), own.kernel);
      parts.push_back({own.shared->name, own.kernel, own.tiled ? own.tiled->program_count() : 0});
      if (own.tiled || own.kernel.text.starts_with("@gluon"))
        nests.push_back(&groups_[member].nest);
    }
    launch.name = parts[0].name;
    launch.kernel = parts[0].kernel;
    Strings called;
    if (parts.size() > 1) {
      launch.kernel = write_joined(parts);
      // The parts already have their shared names, so equal layers give equal texts.
      Shared& shared = share(with_types(launch.kernel.text, launch.kernel), {});
      name_as(shared, plans_[members[0]].stem + "joined_kernel", launch.kernel);
      launch.name = shared.name;
      for (const Part& part : parts) {
        if (!contains(called, part.kernel.text)) called.push_back(part.kernel.text);
      }
    }
    if (nests.empty()) return;
    launch.helpers =
        concatenate({options_.library->helpers_for(join(called, "") + launch.kernel.text), called});
    launch.work = work_of(nests, graph_);
  }

  std::vector<Group>& groups_;
  Graph& graph_;
  const Options& options_;
  std::vector<Plan> plans_;  // by group
  std::vector<std::optional<Tiled>> untuned_;
  std::map<std::string, int> name_counts_;
  std::map<std::string, Shared> shared_;  // by the text of a draft
};

}  // namespace

std::vector<Launch> expand(std::vector<Group>& groups, Graph& graph, const Options& options) {
  return Expander(groups, graph, options).run();
}

}  // namespace precast::compiler
