// The compiler's passes, on graphs that are written by hand. tests/e2e/test_compiler.py checks the
// numbers.
#include <gmock/gmock.h>

#include "compiler/passes/passes.hpp"
#include "compiler/schedule/fuse.hpp"
#include "export/generated_kernels.hpp"
#include "generate/template_choice.hpp"
#include "support.hpp"
#include "tune/kernel_shares.hpp"

namespace precast::testing {
namespace {

namespace graph = messages::graph;

using ::testing::HasSubstr;
using ::testing::Not;

// Builds a trace of fp32 matrices.
class Operations {
 public:
  graph::View input(const std::string& name, int64_t rows, int64_t columns) {
    const graph::Layout layout{
        {std::to_string(rows), std::to_string(columns)}, {std::to_string(columns), "1"}, "fp32"};
    storages_.push_back({.parameter = name, .bytes = name.empty() ? "1" : ""});
    storages_.back().layout = layout;
    return {storages_.size() - 1, "fp32", "0", layout.sizes, layout.strides};
  }

  graph::View apply(const std::string& function, const std::vector<graph::View>& operands) {
    const Strings& sizes = operands[0].sizes;
    return store(input("", std::stoll(sizes[0]), std::stoll(sizes[1])), function, operands);
  }

  graph::View store(const graph::View& result, const std::string& function,
                    const std::vector<graph::View>& operands) {
    steps_.emplace_back(graph::Operation{
        result, graph::Pointwise{function, "fp32"}, {operands.begin(), operands.end()}, function});
    return result;
  }

  graph::View reduce_rows(const std::string& reduction, const graph::View& terms) {
    const graph::View result = input("", std::stoll(terms.sizes[0]), 1);
    steps_.emplace_back(
        graph::Operation{result, graph::Reduce{reduction, {1}}, {terms}, reduction});
    return result;
  }

  compiler::Graph graph(const std::vector<size_t>& results) {
    return compiler::make_graph(steps_, storages_, {expression, {}}, results);
  }

  std::vector<compiler::Launch> compile(const std::vector<size_t>& results) {
    compiler::Graph whole = graph(results);
    const compiler::TileTarget target{messages::templates::Family::gpu, "triton", 132, 227 << 10,
                                      true};
    return compiler::compile(whole, {target, &exporter::kernel_library()});
  }

 private:
  std::vector<messages::trace::Step> steps_;
  std::vector<messages::trace::Storage> storages_;
};

graph::View transposed(graph::View view) {
  std::ranges::reverse(view.sizes);
  std::ranges::reverse(view.strides);
  return view;
}

Strings names_in(const compiler::Graph& graph) {
  return map_to_strings(graph.nodes, [](const compiler::Node& node) { return node.name(); });
}

}  // namespace

TEST(Compiler, EqualNodesAreSharedUnlessTheirOperandHasChanged) {
  Operations ops;
  const graph::View x = ops.input("x", 8, 8);
  const graph::View twice = ops.apply("add", {ops.apply("exp", {x}), ops.apply("exp", {x})});
  ops.apply("cos", {x});
  ops.store(x, "neg", {x});
  const graph::View result = ops.apply("mul", {twice, ops.apply("exp", {x})});
  compiler::Graph graph = ops.graph({result.storage});
  share_equal_nodes(graph);
  remove_dead_code(graph);
  EXPECT_EQ(names_in(graph), (Strings{"exp", "add", "neg", "exp", "mul"}));
}

TEST(Compiler, AnOverwrittenTemporaryKeepsItsLastVersion) {
  Operations ops;
  const graph::View y = ops.apply("exp", {ops.input("x", 8, 8)});
  ops.store(y, "neg", {y});
  compiler::Graph graph = ops.graph({y.storage});
  separate_versions(graph);
  EXPECT_NE(graph.nodes[0].result.storage, y.storage);
  EXPECT_EQ(graph.nodes[1].view(0).storage, graph.nodes[0].result.storage);
  EXPECT_EQ(graph.nodes[1].result.storage, y.storage);
}

TEST(Compiler, AKernelNeverReadsWhatAnotherThreadBlockOverwrites) {
  Operations ops;
  const graph::View x = ops.input("x", 512, 512);
  ops.store(x, "add", {x, ops.apply("exp", {transposed(x)})});
  EXPECT_EQ(ops.compile({}).size(), 2);

  Operations in_place;
  const graph::View y = in_place.input("y", 512, 512);
  in_place.store(y, "add", {y, in_place.apply("exp", {y})});
  EXPECT_EQ(in_place.compile({}).size(), 1);
}

TEST(Compiler, OffsetsHave64BitsOnlyWhereTheyNeedThem) {
  for (const int64_t rows : {1 << 10, 1 << 21}) {
    Operations ops;
    const graph::View found = ops.reduce_rows("sum", ops.input("x", rows, 2048));
    const std::string text = ops.compile({found.storage}).at(0).kernel.text;
    EXPECT_EQ(text.find("tl.int64") != std::string::npos, rows > 1 << 10) << text;
  }
}

TEST(Compiler, EqualLayersShareOneKernel) {
  Operations ops;
  std::vector<size_t> results;
  for (const char* name : {"first", "second"})
    results.push_back(
        ops.reduce_rows("amax", ops.apply("exp", {ops.input(name, 64, 100)})).storage);
  const std::vector<compiler::Launch> launches = ops.compile(results);
  ASSERT_EQ(launches.size(), 2);
  EXPECT_EQ(launches[0].name, "exp_amax_kernel");
  EXPECT_EQ(launches[1].kernel.text, launches[0].kernel.text);
  EXPECT_EQ(launches[1].site, "exp_amax_kernel#2");
  EXPECT_THAT(launches[0].kernel.text, HasSubstr("first = tl.load(first_ptr"));
  EXPECT_THAT(launches[0].kernel.text, Not(HasSubstr("* 0")));
}

TEST(Compiler, ALongChainIsCutIntoKernelsThatStayReadable) {
  Operations ops;
  graph::View value = ops.input("x", 8, 8);
  for (int i = 0; i < 1000; ++i) value = ops.apply("sin", {value});
  const std::vector<compiler::Launch> launches = ops.compile({value.storage});
  EXPECT_LT(launches.size(), 10);
  for (const compiler::Launch& launch : launches)
    EXPECT_LT(std::ranges::count(launch.kernel.text, '\n'), 300);
}

TEST(Compiler, EachLaunchTakesItsFastestTemplateThatFits) {
  const auto launch = [](const std::string& site, Strings candidates) {
    return compiler::Launch{.step = {}, .site = site, .candidates = std::move(candidates)};
  };
  const std::vector launches{launch("a", {"a1", "a2", "a3"}), launch("b", {"b1", "b2"}),
                             launch("c", {"c1", "c2"})};
  using Templates = generate::TemplatesBySite;
  EXPECT_THAT(generate::templates_to_measure(launches),
              ::testing::ElementsAre(Templates{{"a", "a1"}, {"b", "b1"}, {"c", "c1"}},
                                     Templates{{"a", "a2"}, {"b", "b2"}, {"c", "c2"}},
                                     Templates{{"a", "a3"}}));
  // `b2` wins only by noise, and `c1` does not fit.
  const messages::generate::LaunchTimes times{
      {{9.0, 5.0, std::nullopt}, {std::nullopt, 4.95, 7.0}, {3.0, 1.0, 1.0}}};
  EXPECT_EQ(generate::fastest_templates(launches, times),
            (Templates{{"a", "a3"}, {"b", "b1"}, {"c", "c2"}}));
}

TEST(Compiler, AKernelsTimeIsComparedWithTheBytesThatItMustMove) {
  Operations ops;
  const graph::View x = ops.input("x", 1000, 250);
  const graph::View sums = ops.reduce_rows("sum", ops.apply("mul", {x, ops.apply("exp", {x})}));
  const auto counted = ops.compile({sums.storage}).at(0).work.value_or(messages::trace::Work{});
  const auto work = std::make_shared<KernelWork>(
      KernelWork{expression(counted.bytes), expression(counted.flops), {"f.py:3"}});
  const Launch generated{
      .kernel = std::make_shared<Kernel>(Kernel{.function = "sums", .image = ""}),
      .grid = {},
      .work = work};
  const Launch own{.kernel = std::make_shared<Kernel>(Kernel{.function = "own", .image = ""}),
                   .grid = {}};
  const Variant variant{.name = "", .steps = {own, generated, generated}};

  // Each launch moves 1,004,000 bytes, which takes 1 microsecond.
  const auto shares =
      tune::kernel_shares(variant, {}, {{"sums", 8}, {"own", 2}, {"other", 50}}, {1.004e12, 1});
  ASSERT_EQ(shares.size(), 2);
  EXPECT_EQ(shares[0].launches, 2);
  EXPECT_DOUBLE_EQ(shares[0].of_call, 0.8);
  EXPECT_DOUBLE_EQ(shares[0].of_roofline.value_or(0), 0.25);
  EXPECT_EQ(shares[0].lines, Strings{"f.py:3"});
  EXPECT_EQ(shares[1].of_roofline, std::nullopt);
}

}  // namespace precast::testing
