#include "fusion/graph.hpp"

#include <fmt/format.h>

#include "base/match.hpp"

namespace precast::fusion {
namespace {

namespace trace = messages::trace;
using messages::fusion::Operand;
using Role = Operation::Role;

// What a foreign step does with a storage is not known, so it may write all of it.
View foreign_view(const trace::Pointer& pointer) {
  return {.storage = pointer.storage, .is_written = true};
}

void add_foreign_views(const std::vector<trace::Argument>& arguments, std::vector<View>& views) {
  for (const trace::Argument& argument : arguments) {
    match(
        argument, [](const messages::ConstantArgument& /*each*/) {},
        [](const trace::NumberArgument& /*each*/) {},
        [&](const trace::PointerArgument& each) { views.push_back(foreign_view(each.pointer)); },
        [&](const trace::DescriptorArgument& each) {
          views.push_back(foreign_view(each.base.pointer));
        },
        [&](const trace::TupleArgument& each) { add_foreign_views(each.items, views); });
  }
}

void add_view(const Operand& operand, bool is_written, std::vector<View>& views) {
  if (!operand.storage) return;
  views.push_back({*operand.storage, operand.offset, operand.strides, operand.is_indirect,
                   is_written, operand.part});
}

Role role_of(const messages::fusion::Operation& traced) {
  const std::string& kind = traced.kind;
  if (kind == "matmul" || kind == "convolution") return Role::product;
  if (kind == "attention" || kind == "cumsum" || kind == "argsort") return Role::unfused;
  return traced.reduced.empty() ? Role::elementwise : Role::reduction;
}

Operation make_operation(const trace::Step& step) {
  Operation operation{&step};
  std::vector<View>& views = operation.views;
  match(
      step, [&](const trace::KernelCall& call) { add_foreign_views(call.arguments, views); },
      [&](const trace::Fill& fill) { views = {foreign_view(fill.target)}; },
      [&](const trace::Copy& copy) {
        views = {foreign_view(copy.source), foreign_view(copy.target)};
      },
      [&](const messages::fusion::Operation& traced) {
        operation.role = role_of(traced);
        for (const Operand& operand : traced.operands) add_view(operand, false, views);
        add_view(traced.result, true, views);
      });
  return operation;
}

Group group_of(const Operation& operation, size_t index) {
  Group group{{}, {{index, {}}}};
  if (operation.role == Role::foreign) return group;
  for (const std::string& size : operation.traced().sizes) {
    group.members[0].axes.push_back(size == "1" ? -1 : static_cast<int>(group.sizes.size()));
    if (size != "1") group.sizes.push_back(size);
  }
  return group;
}

std::string operand_text(const Operand& operand) {
  const Strings& strides = operand.strides;
  if (!operand.storage &&
      std::all_of(strides.begin(), strides.end(), [](const auto& s) { return s == "0"; }))
    return operand.offset;
  return fmt::format("{}{}({}){}", operand.storage ? fmt::format("%{}", *operand.storage) : "index",
                     operand.offset == "0" ? "" : " + " + operand.offset, join(strides, ", "),
                     operand.is_indirect ? "*" : "");
}

std::string traced_text(const messages::fusion::Operation& traced) {
  std::string text = fmt::format("{} = {} {}[{}] {}", operand_text(traced.result), traced.kind,
                                 traced.result.type, join(traced.sizes, ", "),
                                 join(map_to_strings(traced.operands, operand_text), ", "));
  if (!traced.reduced.empty()) text += fmt::format(" over {}", fmt::join(traced.reduced, ", "));
  return text;
}

std::string operation_text(const Operation& operation) {
  const std::string text = match(
      *operation.step,
      [](const trace::KernelCall& call) { return call.language + " " + call.name; },
      [](const trace::Fill& /*fill*/) { return std::string("fill"); },
      [](const trace::Copy& /*copy*/) { return std::string("copy"); },
      [](const messages::fusion::Operation& traced) { return traced_text(traced); });
  const Strings ids = map_to_strings(operation.candidates, [](const Candidate& c) { return c.id; });
  return "  " + text + (ids.empty() ? "" : " {" + join(ids, ", ") + "}") + "\n";
}

}  // namespace

bool Graph::escapes(size_t operation, const Group& group) const {
  const View& result = operations[operation].views.back();
  if (result.is_indirect || visible.contains(result.storage)) return true;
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

Graph make_graph(const Steps& steps, const std::vector<trace::Storage>& storages,
                 const std::vector<size_t>& results) {
  Graph graph{.visible = {results.begin(), results.end()}};
  for (size_t i = 0; i < storages.size(); ++i) {
    if (!storages[i].parameter.empty()) graph.visible.insert(i);
  }
  std::set<size_t> used = graph.visible;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    Operation operation = make_operation(*step);
    if (operation.role != Role::foreign && !used.contains(operation.views.back().storage)) continue;
    for (const View& view : operation.views) used.insert(view.storage);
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
