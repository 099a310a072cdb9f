#include "record/saved_calls.hpp"

#include <fmt/format.h>

#include <set>

#include "program/types.hpp"

namespace precast::record {
namespace {

// python/precast/check/saved_inputs.py reads the file too.
constexpr int64_t saved_calls_version = 1;

bool is_digest(const std::string& name) {
  constexpr size_t digest_length = 64;
  return name.size() == digest_length &&
         name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool is_possible(const Tensor& tensor) {
  constexpr int64_t limit = int64_t{1} << 48;
  const auto is_in_range = [](int64_t number) { return number >= 0 && number < limit; };
  return tensor.sizes.size() == tensor.strides.size() && find_data_type(tensor.type) != nullptr &&
         std::all_of(tensor.sizes.begin(), tensor.sizes.end(), is_in_range) &&
         std::all_of(tensor.strides.begin(), tensor.strides.end(), is_in_range) &&
         (tensor.content.empty() || is_digest(tensor.content));
}

std::vector<const Tensor*> tensors_in(const Calls& calls) {
  std::vector<const Tensor*> tensors;
  for (const Call& call : calls) {
    for (const auto* list : {&call.arguments, &call.results}) {
      for (const NamedValue& named : *list) {
        if (const auto* tensor = std::get_if<Tensor>(&named.value)) tensors.push_back(tensor);
      }
    }
  }
  return tensors;
}

}  // namespace

fs::path saved_calls_path(const std::string& table) {
  return fs::path("recorded") / table / "calls.json";
}

std::optional<SavedCalls> read_saved_calls(const fs::path& path) {
  if (std::error_code ignored; !fs::exists(path, ignored)) return std::nullopt;
  const Json json = parse_or_discard(as_plain_text(read_file(path)));
  if (json.contains("version") && json["version"].is_number() &&
      json["version"] > saved_calls_version) {
    throw wrong_input(
        {},
        fmt::format("{} has version {}, and this Precast reads up to {}", display_path(path),
                    to_text(json["version"]), saved_calls_version),
        "use a newer Precast");
  }
  std::optional<SavedCalls> saved = messages::try_decode<SavedCalls>(json);
  const auto tensors = saved ? tensors_in(saved->calls) : std::vector<const Tensor*>{};
  if (!saved || !std::all_of(tensors.begin(), tensors.end(),
                             [](const Tensor* tensor) { return is_possible(*tensor); })) {
    throw wrong_input({}, fmt::format("{} is damaged", display_path(path)),
                      "restore it, or remove its folder to forget the calls recorded before");
  }
  return saved;
}

void limit_saved_content(Calls& calls) {
  constexpr size_t most_saved = 8;
  size_t count = 0;
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    if (!call->is_saved || ++count <= most_saved) continue;
    call->is_saved = false;
    for (NamedValue& argument : call->arguments) {
      if (auto* tensor = std::get_if<Tensor>(&argument.value)) tensor->content.clear();
    }
  }
}

void write_saved_calls(const fs::path& path, SavedCalls saved, const fs::path& watched) {
  const fs::path folder = path.parent_path();
  std::set<std::string> needed;
  for (const Tensor* tensor : tensors_in(saved.calls)) {
    if (!is_digest(tensor->content) || !needed.insert(tensor->content).second) continue;
    if (fs::exists(watched / tensor->content))
      write_file_if_changed(folder / tensor->content, read_file(watched / tensor->content));
  }
  saved.version = saved_calls_version;
  // With a line for each call, a change shows well in a diff.
  const Strings calls = map_to_strings(std::exchange(saved.calls, {}), [](const Call& call) {
    return to_text(messages::encode(call));
  });
  Json others = messages::encode(saved);
  others.erase("calls");
  std::string text = to_text(others);
  text.pop_back();
  write_file_if_changed(path, fmt::format("{},\"calls\":[\n{}\n]}}\n", text, join(calls, ",\n")));
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (is_digest(name) && !needed.contains(name)) fs::remove(entry.path());
  }
}

}  // namespace precast::record
