// The built-in templates. A template is one way to run an operation, with its constraints and its
// priority. Users can add templates, and tuning files name them, so their ids must stay as they
// are.
#pragma once

#include "compiler/graph/graph.hpp"

namespace precast::compiler {

using TileTarget = messages::templates::TileTarget;

inline bool is_ascend(const TileTarget& target) {
  return target.family == messages::templates::Family::ascend;
}

// The kinds of loop nest that a template can fit.
namespace form {
inline constexpr const char* no_tail = "no_tail";
inline constexpr const char* flat = "flat";
inline constexpr const char* two_dimensional = "2d";
inline constexpr const char* row = "row";
inline constexpr const char* long_row = "long_row";
inline constexpr const char* shared_row = "shared_row";
inline constexpr const char* columns = "columns";
inline constexpr const char* unrolled = "unrolled";
inline constexpr const char* product = "product";
}  // namespace form

// The only built-in template that writes a whole kernel.
inline constexpr std::string_view hopper_attention_id = "attention.hopper";

// The most terms of a reduction that each thread adds up by itself, as for a window.
inline constexpr int64_t longest_unrolled = 128;

struct ProductTile {
  std::string_view name;
  int64_t rows;
  int64_t columns;
  int64_t depth_bytes;
  int warps;
  int stages;
  bool is_persistent = false;
};

// `name` is the part of a matmul's template id after the dot. Any other name gives the default.
const ProductTile& product_tile(std::string_view name);

// Returns the built-in templates for the node, and for each the first constraint that it fails.
std::vector<Candidate> built_in_templates(const Node& node, const Graph& graph,
                                          const TileTarget& target);

}  // namespace precast::compiler
