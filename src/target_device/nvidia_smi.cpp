// Takes the place of nvidia-smi while user code is imported. It knows `-L`, and `--query-gpu` with
// the fields that packages use to choose their kernels.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "card.hpp"

namespace {

using precast::target_device::Card;

constexpr int invalid_argument = 2;

int print_query(const Card& card, const std::string& fields, const std::string& format) {
  const bool has_units = format.find("nounits") == std::string::npos;
  const std::string memory = fmt::format("{}{}", card.mebibytes, has_units ? " MiB" : "");
  const std::map<std::string, std::string> known{
      {"index", "0"},
      {"count", "1"},
      {"name", card.name},
      {"gpu_name", card.name},
      {"uuid", card.uuid},
      {"driver_version", card.driver_version},
      {"compute_cap", fmt::format("{}.{}", card.architecture / 10, card.architecture % 10)},
      {"memory.total", memory},
      {"memory.free", memory}};
  std::vector<std::string> header;
  std::vector<std::string> row;
  std::istringstream list(fields);
  for (std::string field; std::getline(list, field, ',');) {
    if (!known.contains(field)) {
      fmt::print(stderr, "{} is not known while Precast builds\n", field);
      return invalid_argument;
    }
    header.push_back(field + (field.starts_with("memory.") ? " [MiB]" : ""));
    row.push_back(known.at(field));
  }
  if (format.find("noheader") == std::string::npos) fmt::print("{}\n", fmt::join(header, ", "));
  fmt::print("{}\n", fmt::join(row, ", "));
  return 0;
}

}  // namespace

int main(int count, char** words) try {
  const Card card;
  if (!card.is_present()) return precast::target_device::driver_not_loaded;
  std::map<std::string, std::string> options;
  for (const std::string& word : std::vector<std::string>(words + 1, words + count))
    options[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  if (options.contains("--query-gpu"))
    return print_query(card, options["--query-gpu"], options["--format"]);
  fmt::print("GPU 0: {} (UUID: {})\n", card.name, card.uuid);
  return 0;
} catch (const std::exception&) {
  return invalid_argument;
}
