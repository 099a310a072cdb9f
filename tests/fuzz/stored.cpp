// Fuzz targets for data that the tool writes and reads again: the lock, tuning files, outlines and
// workers' frames.
#include "lock/lock.hpp"
#include "program/outline.hpp"
#include "targets.hpp"
#include "tune/results/picks.hpp"
#include "worker/frames.hpp"

namespace precast::fuzz {
namespace {

// Runs `work` on text that the tool wrote itself. An Error is then a bug, and not a refusal of the
// input.
template <typename Work>
auto accepted(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw std::logic_error("what was written is refused: " + render(error.diagnostics().front()));
  }
}

// Returns the messages in `bytes`, followed by the reason if one is refused.
Strings messages_in(std::string_view bytes, size_t piece_bytes) {
  worker::FrameReader reader;
  Strings messages;
  try {
    for (size_t at = 0; at < bytes.size(); at += piece_bytes) {
      reader.feed(bytes.substr(at, piece_bytes));
      while (const std::optional<Json> message = reader.next())
        messages.push_back(worker::encode_frame(*message));
    }
  } catch (const Error& error) {
    messages.emplace_back(error.what());
  }
  return messages;
}

}  // namespace

std::string lock_file(const std::string& input) {
  const lock::Lock read = lock::parse_lock({"precast.lock", input});
  for (const auto& [path, digest] : read.artifacts)
    require(stays_inside(path), "an artifact lies in the tree");
  require(read.manifest.empty() == read.library.empty(), "a manifest has a library");
  require(read.manifest.empty() || stays_inside(read.manifest), "the manifest is beside the lock");
  require(std::all_of(read.targets.begin(), read.targets.end(), is_identifier),
          "a target can name a folder and a macro");
  const std::string text = accepted([&] { return lock::lock_text(read, {}); });
  if (input.find('\r') == std::string::npos)
    require(accepted([&] { return lock::parse_lock({"", text}); }) == read, "a lock reads back");
  return std::to_string(text.size() + lock::declarations_in(input).size());
}

std::string tuning_file(const std::string& input) {
  const tune::Results results = tune::parse_results(input, "precast-tuning.json");
  const std::string text = tune::results_text(results);
  const tune::Results again = accepted([&] { return tune::parse_results(text, ""); });
  require(again.size() == results.size(), "each site reads back");
  // Picking from a long file takes a thousand times as long as reading it.
  if (results.empty() || input.size() > 4096) return std::to_string(text.size());
  const auto picks = tune::pick_settings(results, results[0].entry, results[0].target);
  for (const tune::Pick& pick : picks) {
    require(!pick.boxes.empty() && !pick.by_launch.empty(), "a pick has sizes and a setting");
  }
  return std::to_string(text.size() + picks.size());
}

std::string outline_file(const std::string& input) {
  const std::string text = outline_text(parse_outline(input, "precast-outline.json"), {});
  require(outline_text(accepted([&] { return parse_outline(text, ""); }), {}) == text,
          "an outline reads back");
  return std::to_string(text.size());
}

std::string frames(const std::string& input) {
  const Strings messages = messages_in(input, input.size());
  require(messages_in(input, 1 + input.size() % 7) == messages, "pieces read as the whole does");
  return std::to_string(join(messages, "").size());
}

}  // namespace precast::fuzz
