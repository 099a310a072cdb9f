#include "compiler/codegen/triton_descriptors.hpp"

#include <fmt/format.h>

#include "compiler/passes/rewrites.hpp"

namespace precast::compiler {
namespace {

constexpr int64_t alignment = 16;
constexpr int64_t largest_block = 256;

// Each launch encodes its descriptors on the host, and their first use stalls each block.
bool is_worth_it(const Tiled& tiled, const Chip& chip, int64_t bytes) {
  long double products = 1;
  for (const Axis& axis : tiled.nest.axes)
    products *= static_cast<long double>(axis.extent.typical());
  return tiled.size(Role::reduced).typical() * bytes >= chip.part(8) &&
         products >= static_cast<long double>(32 * chip.capacity * chip.capacity);
}

// By role. Returns nothing unless the index is a sum of loop variables times strides.
std::optional<std::map<Role, Index>> strides_of(const Index& index) {
  std::map<Role, Index> strides;
  for (const auto& [term, stride] : index.strides()) {
    if (term.atoms.size() != 1 || term.atoms[0]->kind != Atom::Kind::loop) return std::nullopt;
    strides[static_cast<Role>(term.atoms[0]->axis)] = stride;
  }
  return index.offset() == 0 ? std::optional(strides) : std::nullopt;
}

// The variable of kernels/matmul.py that holds the tile's first position.
const char* start_of(Role role) {
  if (role == Role::batch) return "batch";
  if (role == Role::reduced) return "start";
  return role == Role::row ? "top" : "first";
}

}  // namespace

std::optional<std::string> load_by_descriptor(Source& source, const Value& operand, Role side) {
  const Tiled& tiled = source.tiled();
  const int64_t bytes = operand.type->bytes;
  if (!source.target().has_tma || tiled.nest.kind != Nest::Kind::matmul || tiled.has_wide_loops ||
      operand.kind != Value::Kind::load || !operand.operands.empty() ||
      !is_worth_it(tiled, Chip(source.target()), bytes))
    return std::nullopt;
  const Storage& storage = source.graph().storages[operand.storage];
  const auto strides = strides_of(operand.index);
  if (!storage.is_aligned || storage.type != operand.type || !strides || !strides->contains(side) ||
      !strides->contains(Role::reduced))
    return std::nullopt;

  std::vector<Role> roles{side, Role::reduced};
  if (strides->at(Role::reduced) != 1) std::ranges::reverse(roles);
  const bool is_transposed = (roles[0] == side) != (side == Role::row);
  if (strides->contains(Role::batch)) roles.insert(roles.begin(), Role::batch);
  messages::templates::DescriptorParameter descriptor{
      operand.storage, "", std::string(operand.type->name), {}, {}, {}};
  for (const Role role : roles) {
    const Index& stride = strides->at(role);
    const bool has_good_stride = role == roles.back()
                                     ? stride == 1
                                     : stride.range().low > 0 && stride.range().high < 0x1p36L &&
                                           divide_exactly(stride * bytes, alignment);
    if (!has_good_stride || tiled.size(role).range().low < 1 || tiled.block(role) > largest_block)
      return std::nullopt;
    descriptor.shape.push_back(tiled.size(role).formula().text());
    descriptor.strides.push_back(stride.formula().text());
    descriptor.block.push_back(tiled.block(role));
  }
  const std::string reshape =
      roles.size() == 2 ? ""
                        : fmt::format(".reshape({}, {})", descriptor.block[1], descriptor.block[2]);
  return fmt::format("{}.load([{}]){}{}", source.descriptor(std::move(descriptor)),
                     join(map_to_strings(roles, start_of), ", "), reshape,
                     is_transposed ? ".T" : "");
}

}  // namespace precast::compiler
