#include "fusion/graph.hpp"

#include <fmt/format.h>

namespace precast::fusion {
namespace {

using Role = Operation::Role;

void add_foreign_views(const Json& json, std::vector<View>& views) {
  if (json.is_object() && json.contains("storage"))
    views.push_back({.storage = json["storage"], .is_written = true});
  if (!json.is_structured()) return;
  for (const Json& part : json) add_foreign_views(part, views);
}

View view_of(const Json& json, bool is_written) {
  return {json.at("storage"),     json.at("offset"), json.at("strides"),
          json.at("is_indirect"), is_written,        json.value("part", -1)};
}

Operation read_operation(const Json& step) {
  Operation operation{&step};
  if (step.at("kind") != "tile") {
    add_foreign_views(step, operation.views);
    return operation;
  }
  const std::string name = step.at("op");
  operation.sizes = step.at("sizes");
  operation.reduced = step.at("reduced").get<std::vector<size_t>>();
  operation.role = operation.reduced.empty() ? Role::elementwise : Role::reduction;
  if (name == "matmul" || name == "convolution") operation.role = Role::product;
  if (name == "attention" || name == "cumsum" || name == "argsort") operation.role = Role::alone;
  for (const Json& operand : step.at("operands")) {
    if (operand.contains("storage")) operation.views.push_back(view_of(operand, false));
  }
  operation.views.push_back(view_of(step.at("result"), true));
  return operation;
}

Group group_of(const Operation& operation, size_t index) {
  Group group{{}, {{index, {}}}};
  for (const std::string& size : operation.sizes) {
    group.members[0].axes.push_back(size == "1" ? -1 : static_cast<int>(group.sizes.size()));
    if (size != "1") group.sizes.push_back(size);
  }
  return group;
}

std::string operand_text(const Json& operand) {
  const Strings strides = operand.at("strides");
  std::string offset = operand.at("offset");
  if (!operand.contains("storage") &&
      std::all_of(strides.begin(), strides.end(), [](const auto& s) { return s == "0"; }))
    return offset;
  return fmt::format(
      "{}{}({}){}",
      operand.contains("storage") ? fmt::format("%{}", operand.value("storage", 0)) : "index",
      offset == "0" ? "" : " + " + offset, join(strides, ", "),
      operand.value("is_indirect", false) ? "*" : "");
}

std::string operation_text(const Operation& operation) {
  const Json& step = *operation.step;
  if (operation.role == Role::foreign)
    return fmt::format("  {} {}\n", step.value("kind", ""), step.value("name", ""));
  std::string text =
      fmt::format("  {} = {} {}[{}] {}", operand_text(step.at("result")), step.value("op", ""),
                  step.at("result").value("type", ""), join(operation.sizes, ", "),
                  join(map_to_strings(step.at("operands"), operand_text), ", "));
  if (!operation.reduced.empty())
    text += fmt::format(" over {}", fmt::join(operation.reduced, ", "));
  const Strings ids = map_to_strings(operation.candidates, [](const Candidate& c) { return c.id; });
  return text + (ids.empty() ? "" : " {" + join(ids, ", ") + "}") + "\n";
}

}  // namespace

bool Graph::escapes(size_t operation, const Group& group) const {
  const View& result = operations[operation].views.back();
  if (result.is_indirect || outside.contains(result.storage)) return true;
  for (size_t other = 0; other < operations.size(); ++other) {
    const std::vector<View>& views = operations[other].views;
    if (std::any_of(views.begin(), views.end(),
                    [&](const View& view) { return view.storage == result.storage; }) &&
        std::none_of(group.members.begin(), group.members.end(),
                     [&](const Member& m) { return m.operation == other; }))
      return true;
  }
  return false;
}

size_t Graph::lead_of(const Group& group) const {
  for (size_t i = 0; i < group.members.size(); ++i) {
    if (operations[group.members[i].operation].role != Role::elementwise) return i;
  }
  return group.members.size() - 1;
}

Graph read_graph(const Json& trace) {
  Graph graph;
  const Json& storages = trace.at("storages");
  for (size_t i = 0; i < storages.size(); ++i) {
    if (storages[i].contains("parameter") || storages[i].contains("is_result"))
      graph.outside.insert(i);
  }
  std::set<size_t> wanted = graph.outside;
  const Json& steps = trace.at("steps");
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    Operation operation = read_operation(*step);
    if (operation.role != Role::foreign && !wanted.contains(operation.views.back().storage))
      continue;
    for (const View& view : operation.views) wanted.insert(view.storage);
    graph.operations.push_back(std::move(operation));
  }
  std::reverse(graph.operations.begin(), graph.operations.end());
  for (size_t i = 0; i < graph.operations.size(); ++i)
    graph.groups.push_back(group_of(graph.operations[i], i));
  return graph;
}

std::string graph_text(const Graph& graph) {
  std::string text;
  for (const Group& group : graph.groups) {
    text += fmt::format("group [{}]\n", join(group.sizes, ", "));
    for (const Member& member : group.members)
      text += operation_text(graph.operations[member.operation]);
  }
  return text;
}

}  // namespace precast::fusion
