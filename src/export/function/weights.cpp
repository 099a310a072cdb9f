#include "export/function/weights.hpp"

#include <fmt/format.h>

namespace precast::exporter::function {

int64_t WeightPlan::offset_of(const messages::trace::Weight& weight, const Location& location) {
  constexpr size_t most_rank = 8;
  constexpr int64_t alignment = 256;
  const auto refuse = [&](std::string_view why) {
    return Error(
        ExitStatus::failed,
        {{fmt::format("model `{}`: the weight `{}` {}", model_.name, weight.path, why), location}});
  };
  const DataType* type = data_type(weight.type);
  if (const auto known = indices_.find(weight.path); known != indices_.end()) {
    const ModelWeight& placed = model_.weights[known->second];
    if (placed.sizes != weight.sizes || placed.type != type)
      throw refuse("has another shape or type for one of the library's targets");
    return placed.offset;
  }
  if (weight.names.empty())
    throw refuse("is computed from the tensors of its checkpoint, which `open` cannot do");
  if (weight.sizes.size() > most_rank) throw refuse("has more than 8 dimensions");
  indices_[weight.path] = model_.weights.size();
  model_.weights.push_back({weight.names, type, weight.sizes, model_.bytes});
  int64_t bytes = type->bytes;
  for (const int64_t size : weight.sizes) bytes *= size;
  model_.bytes += (bytes + alignment - 1) / alignment * alignment;
  return model_.weights.back().offset;
}

}  // namespace precast::exporter::function
