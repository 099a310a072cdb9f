// Fuzz targets for the reader of checkpoints, which runs inside users' programs.
#include <runtime/safetensors.h>

#include <filesystem>
#include <span>
#include <vector>

#include "targets.hpp"

namespace precast::fuzz {
namespace {

// The copy is exactly as long as the reader's own, so that ASan sees a read past its end.
std::vector<char> with_zero_after(std::string_view text) {
  std::vector<char> copy(text.size() + 1);
  text.copy(copy.data(), text.size());
  return copy;
}

std::string start_of_cause(const RtTensorList& list) {
  const std::string cause = list.cause;
  require(!cause.empty(), "a refusal says why");
  return cause.substr(0, cause.find_first_of("`0123456789"));
}

void check_tensors(const RtTensorList& list, uint64_t data_start, uint64_t file_bytes) {
  uint64_t covered = data_start;
  for (const RtStoredTensor& tensor : std::span(list.tensors, list.count)) {
    require(data_start <= tensor.begin && tensor.begin <= tensor.end && tensor.end <= file_bytes,
            "a tensor lies in its file");
    const uint64_t bytes = rt_bits_of_type(tensor.type) / 8;
    require(bytes == 0 || tensor.elements == (tensor.end - tensor.begin) / bytes,
            "a tensor has the bytes that its shape needs");
    require(rt_find_tensor(&list, tensor.name) == &tensor, "a name finds its tensor");
    covered += tensor.end - tensor.begin;
  }
  require(covered == file_bytes, "the tensors cover the file");
}

}  // namespace

std::string safetensors_file(const std::string& input) {
  RtTensorList list{};
  uint64_t bytes = 0;
  if (!rt_read_header_size(&list, input.data(), std::min<size_t>(input.size(), 64), input.size(),
                           &bytes)) {
    return start_of_cause(list);
  }
  std::vector<char> header = with_zero_after(std::string_view(input).substr(8, bytes));
  const bool is_valid =
      rt_read_header(&list, header.data(), bytes, input.size(), 0) && rt_sort_by_name(&list);
  if (is_valid) check_tensors(list, 8 + bytes, input.size());
  std::free(list.tensors);
  return is_valid ? std::to_string(list.count) : start_of_cause(list);
}

std::string shard_index(const std::string& input) {
  RtTensorList list{};
  RtShards shards{};
  std::vector<char> text = with_zero_after(input);
  if (!rt_read_index(&list, text.data(), &shards)) return start_of_cause(list);
  for (const char* name : std::span(shards.names, shards.count)) {
    const std::filesystem::path path = (std::filesystem::path("folder") / name).lexically_normal();
    require(*path.begin() == "folder", "a shard lies in the index's folder");
  }
  return std::to_string(shards.count);
}

}  // namespace precast::fuzz
