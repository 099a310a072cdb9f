#include "compiler/schedule/templates.hpp"

#include <fmt/format.h>

#include "compiler/loops/functions.hpp"
#include "compiler/loops/lower.hpp"
#include "compiler/passes/rewrites.hpp"

namespace precast::compiler {
namespace {

namespace graph = messages::graph;

// From the highest priority down.
constexpr auto product_tiles = std::to_array<ProductTile>({
    {"unpacking", 64, 64, 256, 4, 4},
    {"persistent", 128, 256, 128, 8, 3, true},
    {"large", 128, 256, 128, 8, 3},
    {"tall", 128, 64, 128, 4, 3},
    {"medium", 128, 128, 128, 8, 3},
    {"wide", 64, 128, 128, 4, 4},
    {"skinny", 16, 32, 512, 4, 4},
    {"narrow", 64, 32, 256, 4, 4},
    {"small", 64, 64, 128, 4, 4},
    // Only tuning picks these.
    {"256x128", 256, 128, 128, 8, 3},
    {"256x64", 256, 64, 128, 8, 2},
    {"128x128", 128, 128, 64, 4, 4},
    {"128x64", 128, 64, 64, 4, 4},
    {"64x128", 64, 128, 128, 4, 3},
    {"128x128_persistent", 128, 128, 128, 8, 4, true},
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
      case Nest::Kind::attention: add_attentions(); break;
      case Nest::Kind::sort: add_sorts(); break;
      case Nest::Kind::table: add("stores", {"table"}, 0); break;
      case Nest::Kind::opaque: break;
    }
    return list_;
  }

 private:
  void add(std::string_view suffix, Strings fits, int64_t priority,
           const std::vector<Constraint>& constraints = {}) {
    Candidate candidate{fmt::format("{}.{}", node_.name(), suffix), std::move(fits), priority};
    const auto unmet = std::ranges::find(constraints, false, &Constraint::holds);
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
        {form::two_dimensional, form::row, form::long_row, form::shared_row, form::columns,
         form::unrolled, form::product},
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
    if (Chip(target_).can_share(length)) add(form::shared_row, {form::shared_row}, -3);
    add(form::unrolled, {form::unrolled}, -2,
        {{"it has a small, fixed number of terms",
          length.constant().value_or(INT64_MAX) <= longest_unrolled}});
  }

  // The share of the multiprocessors that have a tile, over all waves of tiles.
  [[nodiscard]] double busy_share(int64_t tiles) const {
    const int64_t waves = (tiles + target_.sm_count - 1) / target_.sm_count;
    return static_cast<double>(tiles) / static_cast<double>(waves * target_.sm_count);
  }

  // Returns what the tile needs, beyond fitting in shared memory.
  [[nodiscard]] std::vector<Constraint> needs_of(const ProductTile& tile, bool takes_three) const {
    const ProductSizes sizes = product_sizes(node_);
    const int64_t rows = sizes.rows.typical();
    const int64_t columns = sizes.columns.typical();
    const int64_t enough = target_.sm_count * 7 / 10;
    const int64_t tiles = sizes.typical_tiles(tile.rows, tile.columns);
    const bool is_matmul = node_.as<graph::Matmul>() != nullptr;
    // A short sum spends its time on stores, which overlap only if several blocks run together.
    const bool is_long = sizes.depth.typical() * node_.type()->bytes >= 1024;
    // Two skinny tiles for each column would read the right operand twice.
    const bool is_padded = pads_its_rows(node_, Chip(target_));
    if (tile.name == "unpacking") {
      return {{"it unpacks quantised weights for 17 to 64 rows, on Hopper",
               target_.has_wgmma && unpacks_for_few_rows(node_, graph_)}};
    }
    if (tile.name == "skinny") return {{"it has at most 32 rows", rows <= 32 && !is_padded}};
    if (tile.name == "wide") {
      return {{"it has few rows of 16 bits, and its tiles fill the chip",
               is_matmul && is_long && node_.type()->bytes == 2 && rows <= 64 &&
                   (rows > 32 || is_padded) && tiles >= target_.sm_count}};
    }
    if (tile.name == "narrow") {
      return {{"it is a long sum in one product, and wider tiles would not fill the chip",
               is_matmul && is_long && !takes_three && sizes.typical_tiles(64, 64) < enough}};
    }
    std::vector<Constraint> needs{
        {"its tiles fill the chip", rows > tile.rows / 2 &&
                                        (columns > tile.columns / 2 || tile.columns == 64) &&
                                        tiles >= enough}};
    if (tile.is_persistent) {
      needs.push_back({"it is a matmul with several tiles for each multiprocessor, and TMA",
                       is_matmul && target_.has_tma && !takes_three && tiles > target_.sm_count});
    }
    if (tile.columns == 256) {
      needs.push_back({"it has 16 bits, or may use TF32", !takes_three});
      needs.push_back({"its sum is long", is_long});
      needs.push_back({"its last wave of tiles is nearly as full as with narrower ones",
                       busy_share(tiles) >= 0.85 * busy_share(sizes.typical_tiles(128, 128))});
    }
    if (tile.name == "tall") {
      needs.push_back({"it is in full fp32, short or narrow, or has few wider tiles",
                       sizes.typical_tiles(128, 128) < enough || takes_three ||
                           columns <= tile.columns || (!is_long && is_matmul)});
    }
    return needs;
  }

  void add_products(std::string_view fallback) {
    const bool takes_three = node_.type()->bytes == 4 && !(target_.has_tf32 && target_.allows_tf32);
    int64_t priority = 5;
    for (const ProductTile& tile : product_tiles) {
      --priority;
      if (tile.name == "small") {
        add(fallback, {form::product}, priority);
      } else if (!is_ascend(target_)) {
        std::vector<Constraint> needs = needs_of(tile, takes_three);
        const int64_t buffers = tile.stages + (takes_three ? 1 : 0);
        needs.insert(needs.begin(), {"its tiles fit in shared memory",
                                     (tile.rows + tile.columns) * tile.depth_bytes * buffers <=
                                         target_.shared_bytes});
        add(tile.name, {form::product}, priority, needs);
      }
    }
  }

  // Whether a tensor descriptor can load rows of the view.
  [[nodiscard]] bool has_aligned_rows(const View& view) const {
    const auto is_aligned = [&](const Index& count) {
      return divide_exactly(count * view.type->bytes, 16) && count.range().high < 0x1p36L;
    };
    const Storage& storage = graph_.storages[view.storage];
    const size_t last = view.sizes.size() - 1;
    return storage.is_aligned && storage.type == view.type && is_aligned(view.offset) &&
           view.strides[last] == 1 && view.strides[last - 1] != 0 &&
           std::ranges::all_of(view.without_repeats().memory_order(), [&](size_t axis) {
             return axis == last ||
                    (is_aligned(view.strides[axis]) && view.strides[axis].range().low > 0);
           });
  }

  void add_attentions() {
    add("flash", {"attention"}, 0);
    if (!target_.has_wgmma) return;
    const Indices& sizes = node_.result.sizes;
    const Indices batch(sizes.begin(), sizes.end() - 2);
    const int64_t queries = sizes[batch.size()].typical();
    const int64_t width = sizes.back().constant().value_or(0);
    const int64_t shortest = Chip(target_).part(64);
    const std::vector<View> views{node_.view(0), node_.view(1), node_.view(2), node_.result};
    const auto fits = [&](const View& view) {
      return view.type->bytes == 2 && view.sizes.back() == width && has_aligned_rows(view) &&
             std::ranges::all_of(view.sizes, [](const Index& size) {
               return size.range().low >= 1 && !size.is_wide();
             });
    };
    add("hopper", {"attention"}, 1,
        {{"it has a positive scale and no bias", has_plain_scale(node_)},
         {"its heads have 33 to 128 elements of 16 bits, in aligned rows",
          width > 32 && width <= 128 && std::ranges::all_of(views, fits)},
         {"its batch has at most three axes",
          std::ssize(batch) - std::ranges::count(batch, Index(1)) <= 3},
         {"its tiles fill the chip", queries > shortest &&
                                         node_.view(1).sizes[batch.size()].typical() > shortest &&
                                         product(batch).typical() * ((queries + 127) / 128) >=
                                             std::min(shortest, target_.sm_count * 7 / 10)}});
    list_.back().writes_kernel = true;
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
