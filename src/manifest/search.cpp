#include "manifest/search.hpp"

#include <fmt/format.h>

#include "manifest/read_values.hpp"

namespace precast::manifest {

const Strings& option_keys() {
  static const Strings keys{"num_warps",    "num_stages",      "num_ctas",
                            "maxnreg",      "launch_pdl",      "launch_cooperative_grid",
                            "waves_per_eu", "enable_fp_fusion"};
  return keys;
}

std::vector<SearchRow> read_search(const Node& node) {
  constexpr size_t most_rows = 4096;
  std::vector<SearchRow> rows{{}};
  for (const Axis& axis : read_axes(node, false)) {
    if (rows.size() * axis.rows.size() > most_rows) {
      throw wrong_input(node.key.location, fmt::format("this has more than {} settings", most_rows),
                        "list the useful combinations as rows: [[{ A = 1, B = 2 }, ...]]");
    }
    for (const Text& name : axis.names) {
      if (find_named(rows.front(), name.value) == nullptr) continue;
      throw wrong_input(name.location, fmt::format("`{}` is given twice", name.value));
    }
    for (const SearchRow& row : std::exchange(rows, {})) {
      for (const std::vector<expr::Value>& values : axis.rows) {
        rows.push_back(row);
        for (size_t i = 0; i < values.size(); ++i)
          rows.back().push_back({axis.names[i], values[i]});
      }
    }
  }
  return rows;
}

void apply_row(const SearchRow& row, VariantSpec& spec) {
  for (const Named<expr::Value>& setting : row) {
    const auto is_it = [&](const auto& entry) { return entry.name.value == setting.name.value; };
    std::erase_if(spec.constants, is_it);
    std::erase_if(spec.derived, is_it);
    std::erase_if(spec.options, is_it);
    std::erase_if(spec.literal_options, is_it);
    if (contains(option_keys(), setting.name.value) && spec.language != nullptr &&
        contains(spec.language->keys, setting.name.value)) {
      spec.options.push_back(
          {setting.name, {.value = setting.value, .location = setting.name.location}});
    } else {
      spec.constants.push_back({setting.name, {.value = setting.value}});
    }
  }
}

}  // namespace precast::manifest
