#include "compiler/codegen/triton_descriptors.hpp"

#include <fmt/format.h>

#include "compiler/passes/rewrites.hpp"

namespace precast::compiler {
namespace {

constexpr int64_t alignment = 16;
constexpr int64_t largest_block = 256;
constexpr size_t most_dimensions = 5;

// Each launch encodes its descriptors on the host, and their first use stalls each block.
bool is_worth_it(const Tiled& tiled, const Chip& chip, int64_t bytes) {
  long double products = 1;
  for (const Axis& axis : tiled.nest.axes)
    products *= static_cast<long double>(axis.extent.typical());
  return tiled.size(Role::reduced).typical() * bytes >= chip.part(8) &&
         products >= static_cast<long double>(32 * chip.capacity * chip.capacity) &&
         tiled.block(Role::row) >= chip.part(128);
}

struct Dimension {
  const Atom* atom;
  Index stride;
  Index size{};
  int64_t block = 1;
  std::string start{};  // empty for a part of the batch
};

bool is_part_of_batch(const Atom& atom) {
  bool is_so = atom.range.low >= 0 && atom.range.high < 0x1p31L - 1;
  atom.index().for_each_atom([&](const Atom& inner) {
    is_so &= inner.kind != Atom::Kind::bounded &&
             (inner.kind != Atom::Kind::loop || inner.axis == static_cast<size_t>(Role::batch));
  });
  return is_so;
}

// Returns the parts of the batch, and then the sides with the contiguous one last.
std::optional<std::vector<Dimension>> dimensions_of(const Index& index, const Tiled& tiled,
                                                    const std::array<TileSide, 2>& sides) {
  std::vector<Dimension> batch;
  std::vector<Dimension> tile;
  for (const auto& [term, stride] : index.strides()) {
    const Atom* atom = term.atoms[0];
    if (term.atoms.size() != 1) return std::nullopt;
    const auto* side = std::ranges::find(sides, atom->index(), [&](const TileSide& each) {
      return tiled.nest.variable(static_cast<size_t>(each.role));
    });
    if (side != sides.end()) {
      tile.push_back({atom, stride, atom->extent, tiled.block(side->role), side->start});
    } else if (is_part_of_batch(*atom)) {
      batch.push_back({atom, stride, static_cast<int64_t>(atom->range.high) + 1});
    } else {
      return std::nullopt;
    }
  }
  if (tile.size() != 2 || batch.size() + 2 > most_dimensions) return std::nullopt;
  if (tile[1].stride != 1) std::ranges::reverse(tile);
  batch.insert(batch.end(), tile.begin(), tile.end());
  return batch;
}

bool obeys_the_limits(const std::vector<Dimension>& dimensions, int64_t bytes) {
  return std::ranges::all_of(dimensions, [&](const Dimension& each) {
    const bool has_good_stride = &each == &dimensions.back()
                                     ? each.stride == 1
                                     : each.stride.range().low > 0 &&
                                           each.stride.range().high < 0x1p36L &&
                                           divide_exactly(each.stride * bytes, alignment);
    return has_good_stride && each.size.range().low >= 1 && each.block <= largest_block;
  });
}

}  // namespace

std::optional<std::string> load_by_descriptor(
    Source& source, const Value& operand, std::array<TileSide, 2> sides,
    const std::function<std::string(const Atom&)>& text_of) {
  const Tiled& tiled = source.tiled();
  const int64_t bytes = operand.type->bytes;
  if (!source.target().has_tma || tiled.has_wide_loops || operand.kind != Value::Kind::load ||
      !operand.operands.empty() || !divide_exactly(operand.index.offset() * bytes, alignment) ||
      !is_worth_it(tiled, Chip(source.target()), bytes))
    return std::nullopt;
  const Storage& storage = source.graph().storages[operand.storage];
  const auto dimensions = dimensions_of(operand.index, tiled, sides);
  if (!storage.is_aligned || storage.type != operand.type || !dimensions ||
      !obeys_the_limits(*dimensions, bytes))
    return std::nullopt;

  messages::templates::DescriptorParameter descriptor{operand.storage,
                                                      "",
                                                      std::string(operand.type->name),
                                                      {},
                                                      {},
                                                      {},
                                                      operand.index.offset().formula().text()};
  Strings starts;
  for (const Dimension& each : *dimensions) {
    descriptor.shape.push_back(each.size.formula().text());
    descriptor.strides.push_back(each.stride.formula().text());
    descriptor.block.push_back(each.block);
    starts.push_back(each.start.empty() ? text_of(*each.atom) : each.start);
  }
  const std::vector<int64_t> tile(descriptor.block.end() - 2, descriptor.block.end());
  const bool is_transposed = dimensions->back().atom->axis == static_cast<size_t>(sides[0].role);
  return fmt::format("{}.load([{}]){}{}", source.descriptor(std::move(descriptor)),
                     join(starts, ", "),
                     starts.size() == 2 ? "" : fmt::format(".reshape({})", fmt::join(tile, ", ")),
                     is_transposed ? ".T" : "");
}

}  // namespace precast::compiler
