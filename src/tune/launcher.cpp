// This file plays the part of a library's generated code. It gives the runtime a kernel table, and
// calls the functions that emit/c/steps.cpp writes calls to.
#include "tune/launcher.hpp"

#include <fmt/format.h>
#include <runtime/runtime.h>

#include <cstring>

#include "base/match.hpp"

static RtLibrary rt_tuning_library;
RT_HOT const RtLibrary* rt_library(void) { return &rt_tuning_library; }

namespace precast::tune {
namespace {

// The image is left out until the kernel is first used.
RtKernel table_row_of(const planned::Kernel& kernel) {
  static const std::map<std::string, uint32_t> flag_bits{
      {"RT_COOPERATIVE", RT_COOPERATIVE},
      {"RT_DEPENDENT_LAUNCH", RT_DEPENDENT_LAUNCH},
      {"RT_CLUSTERED", RT_CLUSTERED}};
  RtKernel row{};
  row.function = kernel.function.c_str();
  for (size_t axis = 0; axis < 3; ++axis) {
    row.block[axis] = kernel.block.at(axis);
    row.cluster[axis] = kernel.cluster.at(axis);
  }
  row.shared_bytes = kernel.shared_bytes;
  for (const std::string& flag : kernel.flags) row.flags |= flag_bits.at(flag);
  return row;
}

RtTensorLayout layout_of(const TensorMapValue& map) {
  RtTensorLayout layout{};
  const size_t rank = map.box.size();
  if (rank == 0 || rank > std::size(layout.box)) throw GpuFault("a tensor map has a wrong rank");
  layout.data_type = map.data_type;
  layout.swizzle = map.swizzle;
  layout.fill = map.fill;
  layout.rank = static_cast<uint32_t>(rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    layout.box[rank - 1 - axis] = map.box[axis];
    layout.shape[rank - 1 - axis] = map.shape.at(axis);
    layout.strides[rank - 1 - axis] = map.stride_bytes.at(axis);
  }
  return layout;
}

std::string failure_text(const RtCall& call, int status) {
  if (call.problem.kind == RT_PROBLEM_DRIVER) {
    const char* name = rt_driver_error_name(static_cast<int>(call.problem.value));
    return name != nullptr ? name : fmt::format("error {}", call.problem.value);
  }
  std::array<char, RT_MESSAGE_BYTES> text{};
  RtWriter writer{text.data(), 0};
  rt_write_failure(&writer, &call, status);
  return text.data();
}

}  // namespace

struct Launcher::Runtime {
  std::map<std::string, uint32_t> indices;  // into `table`, by the kernel's key
  std::vector<RtKernel> table;
  std::vector<RtLoadedKernel> loaded;
  std::map<std::string, std::string> images;  // by digest
  RtCall call{};                              // all work of the process is one call

  void check(int status) const {
    if (status != RT_OK) throw GpuFault(failure_text(call, status));
  }
};

Launcher::Launcher(const std::map<std::string, planned::Kernel>& kernels, fs::path bundle)
    : kernels_(kernels), bundle_(std::move(bundle)), runtime_(std::make_unique<Runtime>()) {
  if (rt_tuning_library.targets != nullptr) throw std::logic_error("there is already a Launcher");
  for (const auto& [key, kernel] : kernels) {
    runtime_->indices[key] = static_cast<uint32_t>(runtime_->table.size());
    runtime_->table.push_back(table_row_of(kernel));
  }
  runtime_->loaded.resize(kernels.size() * RT_MAX_DEVICES);
  // The tool has already chosen the cases that suit the GPU, so this target accepts any chip.
  static const RtTarget any_chip{"any chip", 0, RT_ALL_LATER_CHIPS};
  rt_tuning_library.targets = &any_chip;
  rt_tuning_library.target_count = 1;
  rt_tuning_library.kernels = runtime_->table.data();
  rt_tuning_library.kernel_count = static_cast<uint32_t>(kernels.size());
  rt_tuning_library.loaded = runtime_->loaded.data();

  rt_start(&runtime_->call, nullptr);
  if (const int status = rt_find_target(&runtime_->call, 1); status != RT_OK)
    throw no_gpu(failure_text(runtime_->call, status));
}

Launcher::~Launcher() = default;

Work Launcher::prepare_launch(const std::string& key, const std::array<int64_t, 3>& sizes,
                              const std::vector<ArgumentValue>& arguments) {
  constexpr std::array<const char*, 3> axes{"grid x", "grid y", "grid z"};
  Runtime& runtime = *runtime_;
  const uint32_t index = runtime.indices.at(key);
  RtGrid grid{};
  runtime.check(rt_make_grid(&runtime.call, index, sizes.data(), axes.data(), &grid));
  if (grid.is_empty) return [] {};

  const std::string& digest = kernel(key).image;
  if (!runtime.images.contains(digest))
    runtime.images.emplace(digest, read_bundle_file(bundle_, "images", digest));
  runtime.table[index].image =
      reinterpret_cast<const unsigned char*>(runtime.images[digest].c_str());
  runtime.check(rt_load_kernel(&runtime.call, index));

  // Each argument gets slots as large as a tensor map. A number is in the slot's first bytes.
  auto slots = std::make_shared<std::vector<std::vector<RtTensorMap>>>();
  std::vector<void*> parameters;
  for (const ArgumentValue& argument : arguments) {
    const auto* whole = std::get_if<std::string>(&argument);
    const size_t count = 1 + (whole != nullptr ? whole->size() / sizeof(RtTensorMap) : 0);
    RtTensorMap& slot = slots->emplace_back(count).front();
    parameters.push_back(&slot);
    match(
        argument, [&](uint64_t bits) { slot.words[0] = bits; },
        [&](const std::string& bytes) {
          std::memcpy(parameters.back(), bytes.data(), bytes.size());
        },
        [&](const TensorMapValue& map) {
          const RtTensorLayout layout = layout_of(map);
          runtime.check(rt_encode_tensor_map(&runtime.call, &slot, map.base, &layout));
        });
  }
  return [&runtime, index, grid, slots, parameters]() mutable {
    runtime.check(rt_launch(&runtime.call, index, &grid, parameters.data()));
  };
}

void Launcher::fill(uint64_t address, size_t count, uint32_t element_bytes, uint32_t pattern) {
  runtime_->check(
      rt_fill(&runtime_->call, address, static_cast<int64_t>(count), element_bytes, pattern));
}

void Launcher::copy(uint64_t to, uint64_t from, size_t bytes) {
  runtime_->check(rt_copy(&runtime_->call, to, from, static_cast<int64_t>(bytes)));
}

}  // namespace precast::tune
