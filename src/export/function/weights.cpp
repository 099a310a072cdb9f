#include "export/function/weights.hpp"

#include <fmt/format.h>

namespace precast::exporter::function {
namespace {

using messages::trace::Weight;

// Returns the weight's offset, and moves `end` past it.
int64_t append(const Weight& weight, int64_t& end) {
  constexpr int64_t alignment = 256;
  int64_t bytes = data_type(weight.type)->bytes;
  for (const int64_t size : weight.sizes) bytes *= size;
  return std::exchange(end, end + (bytes + alignment - 1) / alignment * alignment);
}

Error refusal(const Model& model, const Weight& weight, std::string_view why,
              const Location& location) {
  return {
      ExitStatus::failed,
      {{fmt::format("model `{}`: the weight `{}` {}", model.name, weight.path, why), location}}};
}

}  // namespace

void WeightPlan::add_sources(const Weight& weight, int64_t offset, size_t job,
                             const Location& location) {
  constexpr size_t most_rank = 8;
  if (weight.names.empty() && weight.pieces.empty()) {
    throw refusal(model_, weight,
                  "is cut from a tensor of its checkpoint or rearranged, which `open` cannot do",
                  location);
  }
  if (weight.sizes.size() > most_rank)
    throw refusal(model_, weight, "has more than 8 dimensions", location);
  const DataType* type = data_type(weight.type);
  if (weight.pieces.empty())
    model_.weights.push_back({weight.names, type, weight.sizes, offset, job});
  for (const auto& [names, sizes, start] : weight.pieces)
    model_.weights.push_back({names, type, sizes, offset + start * type->bytes, job});
}

int64_t WeightPlan::offset_of(const Weight& weight, const Location& location) {
  if (const auto known = placed_.find(weight.path); known != placed_.end()) {
    const auto& [placed, offset] = known->second;
    if (placed.sizes != weight.sizes || placed.type != weight.type) {
      throw refusal(model_, weight, "has another shape or type for one of the library's targets",
                    location);
    }
    return offset;
  }
  const int64_t offset = append(weight, model_.bytes);
  if (!is_prepared(weight.path)) add_sources(weight, offset, 0, location);
  placed_[weight.path] = {weight, offset};
  return offset;
}

void WeightPlan::add_job(compiler::Preparation job, const Location& location) {
  std::set<size_t> written;
  for (const messages::trace::Step& step : job.steps)
    written.insert(std::get<messages::graph::Operation>(step).result.storage);
  int64_t end = 0;
  for (size_t storage = 0; storage < job.storages.size(); ++storage) {
    std::optional<Weight>& weight = job.storages[storage].weight;
    if (!weight) continue;
    if (written.contains(storage)) {
      prepared_.insert(weight->path);
    } else {
      const int64_t offset = append(*weight, end);
      weight->staged_at = offset;
      add_sources(*weight, offset, jobs_.size() + 1, location);
    }
  }
  model_.staging_bytes = std::max(model_.staging_bytes, end);
  jobs_.push_back(std::move(job));
  model_.job_count = jobs_.size();
}

}  // namespace precast::exporter::function
