#include "compiler/schedule/templates.hpp"

#include <fmt/format.h>

#include "compiler/loops/functions.hpp"
#include "compiler/loops/lower.hpp"

namespace precast::compiler {
namespace {

namespace graph = messages::graph;

// From the highest priority down.
constexpr auto product_tiles = std::to_array<ProductTile>({
    {"large", 128, 256, 128, 8, 3},
    {"tall", 128, 64, 128, 4, 3},
    {"medium", 128, 128, 128, 8, 3},
    {"skinny", 16, 32, 512, 4, 4},
    {"small", 64, 64, 128, 4, 4},
    // Only tuning picks these.
    {"256x128", 256, 128, 128, 8, 3},
    {"256x64", 256, 64, 128, 8, 2},
    {"128x128", 128, 128, 64, 4, 4},
    {"128x64", 128, 64, 64, 4, 4},
    {"64x128", 64, 128, 128, 4, 3},
});

struct Constraint {
  const char* description;
  bool holds;
};

class TemplateList {
 public:
  TemplateList(const Node& node, const Graph& graph, const TileTarget& target)
      : node_(node), graph_(graph), target_(target) {}

  std::vector<Candidate> make() {
    const Nest::Kind kind = kind_of(node_);
    if (target_.backend == "tilelang") {
      if (kind == Nest::Kind::pointwise || kind == Nest::Kind::reduction) add_for_tilelang();
      return list_;
    }
    switch (kind) {
      case Nest::Kind::pointwise: add_pointwise(); break;
      case Nest::Kind::reduction: add_reductions(); break;
      case Nest::Kind::scan: add("chunks", {node_.name()}, 0); break;
      case Nest::Kind::matmul: add_products("small"); break;
      case Nest::Kind::convolution: add_products("implicit"); break;
      case Nest::Kind::attention: add("flash", {"attention"}, 0); break;
      case Nest::Kind::sort: add_sorts(); break;
      case Nest::Kind::table: add("stores", {"table"}, 0); break;
      case Nest::Kind::opaque: break;
    }
    return list_;
  }

 private:
  void add(std::string_view suffix, Strings fits, int64_t priority,
           std::initializer_list<Constraint> constraints = {}) {
    Candidate candidate{fmt::format("{}.{}", node_.name(), suffix), std::move(fits), priority};
    const auto* unmet = std::ranges::find(constraints, false, &Constraint::holds);
    if (unmet != constraints.end()) candidate.unmet_constraint = unmet->description;
    list_.push_back(std::move(candidate));
  }

  [[nodiscard]] const Function* function() const {
    const auto* pointwise = node_.as<graph::Pointwise>();
    return pointwise != nullptr ? find_function(pointwise->function) : nullptr;
  }

  void add_for_tilelang() {
    if (node_.as<graph::Scatter>() != nullptr ||
        (function() != nullptr && function()->tilelang.empty()))
      return;
    std::vector<size_t> storages = node_.reads();
    storages.push_back(node_.result.storage);
    const bool is_fixed =
        product(node_.extents()).constant() &&
        std::ranges::all_of(
            storages,
            [&](size_t s) { return graph_.storages[s].elements.constant().has_value(); }) &&
        std::ranges::all_of(node_.operands, [](const Operand& operand) {
          const auto* number = std::get_if<Number>(&operand);
          return number == nullptr || number->formula.is_literal();
        });
    add("tilelang", {"tilelang"}, 0, {{"its sizes and scalars are fixed", is_fixed}});
  }

  void add_pointwise() {
    if (is_ascend(target_) && function() != nullptr && function()->ascend_text().empty()) return;
    if (node_.as<graph::Gather>() == nullptr && node_.as<graph::Scatter>() == nullptr) {
      const View& result = node_.result;
      const auto is_alike = [&](const Operand& operand) {
        const auto* view = std::get_if<View>(&operand);
        const auto all_axes = [&](const auto& test) {
          return std::ranges::all_of(result.memory_order(), test);
        };
        return view == nullptr || all_axes([&](size_t a) { return view->strides[a] == 0; }) ||
               all_axes([&](size_t a) { return view->strides[a] == result.strides[a]; });
      };
      const Constraint is_flat{"its tensors are dense and laid out alike",
                               result.is_dense() && std::ranges::all_of(node_.operands, is_alike)};
      add(form::no_tail, {form::no_tail}, 2,
          {is_flat,
           {"it has a multiple of 4096 elements",
            divide_exactly(product(result.sizes), 4096).has_value()}});
      add(form::flat, {form::flat}, 1, {is_flat});
    }
    add(form::two_dimensional,
        {form::two_dimensional, form::row, form::long_row, form::columns, form::unrolled,
         form::product},
        0);
  }

  // Which of these suits best is known only after fusing. See `preferred_form`.
  void add_reductions() {
    const auto* reduce = node_.as<graph::Reduce>();
    const Index length = reduce != nullptr ? product(node_.view(0).with_axes(reduce->axes).sizes)
                                           : product_sizes(node_).depth;
    const long double longest = is_ascend(target_) ? 2048 : 16384;
    add(form::row, {form::row}, 1, {{"a row fits one block", length.range().high <= longest}});
    add(form::long_row, {form::long_row}, 0);
    add(form::columns, {form::columns}, -1);
    if (is_ascend(target_)) return;
    add(form::unrolled, {form::unrolled}, -2,
        {{"it has a small, fixed number of terms",
          length.constant().value_or(INT64_MAX) <= longest_unrolled}});
  }

  void add_products(std::string_view fallback) {
    const ProductSizes sizes = product_sizes(node_);
    const int64_t rows = sizes.rows.typical();
    const int64_t columns = sizes.columns.typical();
    const bool takes_three = node_.type()->bytes == 4 && !(target_.has_tf32 && target_.allows_tf32);
    // A short sum spends its time on stores, which overlap only if several blocks run together.
    const bool is_long = sizes.depth.typical() * node_.type()->bytes >= 1024;
    int64_t priority = 1;
    for (const ProductTile& tile : product_tiles) {
      --priority;
      const Constraint fills{
          "its tiles fill the chip",
          rows > tile.rows / 2 && (columns > tile.columns / 2 || tile.columns == 64) &&
              sizes.typical_tiles(tile.rows, tile.columns) >= target_.sm_count * 7 / 10};
      const Constraint fits{
          "its tiles fit in shared memory",
          (tile.rows + tile.columns) * tile.depth_bytes * (tile.stages + (takes_three ? 1 : 0)) <=
              target_.shared_bytes};
      if (tile.name == "small") add(fallback, {form::product}, priority);
      if (is_ascend(target_)) continue;
      if (tile.name == "large") {
        add(tile.name, {form::product}, priority,
            {fits,
             fills,
             {"it has 16 bits, or may use TF32", !takes_three},
             {"its sum is long", is_long}});
      }
      if (tile.name == "tall") {
        add(tile.name, {form::product}, priority,
            {fits,
             fills,
             {"it is in full fp32, short or narrow, or has few wider tiles",
              sizes.typical_tiles(128, 128) < target_.sm_count * 7 / 10 || takes_three ||
                  columns <= tile.columns || (!is_long && node_.as<graph::Matmul>() != nullptr)}});
      }
      if (tile.name == "medium" || std::isdigit(tile.name[0]) != 0)
        add(tile.name, {form::product}, priority, {fits, fills});
      if (tile.name == "skinny")
        add(tile.name, {form::product}, priority, {fits, {"it has at most 32 rows", rows <= 32}});
    }
  }

  void add_sorts() {
    const size_t axis = node_.as<graph::Sort>()->sorted_axis;
    add("selection", {"selection"}, 2,
        {{"it wants at most 16", node_.result.sizes[axis].typical() <= 16}});
    if (!is_ascend(target_)) {
      add("network", {"network"}, 1,
          {{"a row has at most 4096 elements", node_.view(0).sizes[axis].range().high <= 4096}});
    }
    add("ranking", {"ranking"}, 0);
  }

  const Node& node_;
  const Graph& graph_;
  const TileTarget& target_;
  std::vector<Candidate> list_;
};

}  // namespace

const ProductTile& product_tile(std::string_view name) {
  const auto* found = std::ranges::find(product_tiles, name, &ProductTile::name);
  return found == product_tiles.end() ? product_tile("small") : *found;
}

std::vector<Candidate> built_in_templates(const Node& node, const Graph& graph,
                                          const TileTarget& target) {
  return TemplateList(node, graph, target).make();
}

}  // namespace precast::compiler
