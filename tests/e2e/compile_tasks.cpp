// Runs the compiler on traced tasks, without the tool's workers, so that a test can try thousands.
// Each line of input is a TracedTask. Each line of output has its solution, or an error.
// The argument `tf32` allows TF32. With `tiny`, the chip is so small that every rewrite applies.
// With `overlap`, kernels start early, as those of a function do.
#include <fmt/format.h>

#include <iostream>

#include "base/match.hpp"
#include "export/generated_kernels.hpp"
#include "generate/solution_file.hpp"

namespace {

using namespace precast;

Json describe(const compiler::Launch& launch) {
  const Strings types = map_to_strings(launch.kernel.parameters, [](const auto& parameter) {
    return match(
        parameter,
        [](const messages::templates::PointerParameter& each) { return "*" + each.type; },
        [](const messages::templates::NumberParameter& each) { return each.type; },
        [](const messages::templates::DescriptorParameter& each) {
          return fmt::format("tensordesc<{}[{}]>", each.type, fmt::join(each.block, ", "));
        });
  });
  return {{"name", launch.name},
          {"types", types},
          {"options", messages::encode(launch.kernel.options)}};
}

Json compile_task(const std::string& line, const compiler::Options& settings) try {
  const auto traced = messages::decode<messages::generate::TracedTask>(Json::parse(line));
  const generate::Options options;
  compiler::Graph graph = generate::graph_of(traced.forward);
  const std::vector<compiler::Launch> launches = compiler::compile(graph, settings);
  Json described = Json::array();
  for (const compiler::Launch& launch : launches) described.push_back(describe(launch));
  messages::generate::TracedTask task = traced;
  graph.append_added_storages(task.forward.storages);
  return {{"text", generate::solution_file(task, launches, options)}, {"launches", described}};
} catch (const std::exception& error) {
  return {{"error", error.what()}};
}

}  // namespace

int main(int count, char** words) try {
  const Strings flags(words + 1, words + count);
  compiler::TileTarget target =
      exporter::gpu_tile_target(generate::Options().gpu(), "triton", contains(flags, "tf32"));
  if (contains(flags, "tiny")) target.shared_bytes = 64;
  const compiler::Options settings{.target = target,
                                   .library = &exporter::kernel_library(),
                                   .overlaps_launches = contains(flags, "overlap")};
  for (std::string line; std::getline(std::cin, line);)
    std::cout << compile_task(line, settings) << '\n' << std::flush;
  return 0;
} catch (...) {
  return 1;
}
