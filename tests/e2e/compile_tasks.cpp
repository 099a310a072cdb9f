// Runs the compiler on traced tasks, without the tool's workers, so that a test can try thousands.
// Each line of input is a TracedTask. Each line of output has its solution, or an error.
#include <iostream>

#include "base/match.hpp"
#include "export/generated_kernels.hpp"
#include "generate/solution_file.hpp"

namespace {

using namespace precast;

Json describe(const compiler::Launch& launch) {
  const Strings types = map_to_strings(launch.kernel.parameters, [](const auto& parameter) {
    return match(
        parameter, [](const messages::templates::PointerParameter& each) { return "*" + each.type; },
        [](const messages::templates::NumberParameter& each) { return each.type; });
  });
  return {{"name", launch.name}, {"types", types}, {"options", messages::encode(launch.kernel.options)}};
}

Json compile_task(const std::string& line) try {
  const auto traced = messages::decode<messages::generate::TracedTask>(Json::parse(line));
  const generate::Options options;
  compiler::Graph graph = generate::graph_of(traced.forward);
  const std::vector<compiler::Launch> launches = compiler::compile(
      graph, {exporter::gpu_tile_target(options.gpu(), options.backend), &exporter::kernel_library()});
  Json described = Json::array();
  for (const compiler::Launch& launch : launches) described.push_back(describe(launch));
  messages::generate::TracedTask task = traced;
  graph.append_added_storages(task.forward.storages);
  return {{"text", generate::solution_file(task, launches, options)}, {"launches", described}};
} catch (const std::exception& error) {
  return {{"error", error.what()}};
}

}  // namespace

int main() try {
  for (std::string line; std::getline(std::cin, line);) std::cout << compile_task(line) << '\n' << std::flush;
  return 0;
} catch (...) {
  return 1;
}
