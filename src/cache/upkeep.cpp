#include "cache/upkeep.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <cmath>

#include "base/leftovers.hpp"
#include "base/signals.hpp"
#include "base/strings.hpp"
#include "messages/cache.hpp"

namespace precast::cache {
namespace {

constexpr std::string_view size_units = "KMGT";
constexpr std::string_view totals_name = "statistics";

struct StoredEntry {
  std::pair<time_t, long> used;
  uint64_t bytes;
  std::string name;
};

bool is_hexadecimal(const std::string& name, size_t digits) {
  return name.size() == digits && name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::vector<StoredEntry> list_entries(const fs::path& folder) {
  std::vector<StoredEntry> entries;
  std::error_code ignored;
  for (const fs::directory_entry& shard : fs::directory_iterator(folder, ignored)) {
    throw_if_interrupted();
    const fs::path prefix = shard.path().filename();
    if (!is_hexadecimal(prefix, 2) || shard.is_symlink(ignored)) continue;
    for (const fs::directory_entry& file : fs::directory_iterator(shard, ignored)) {
      struct stat status{};
      if (!is_hexadecimal(file.path().filename(), 62) || lstat(file.path().c_str(), &status) != 0)
        continue;
      entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                         bytes_on_disk(static_cast<uint64_t>(status.st_size)),
                         prefix / file.path().filename()});
    }
  }
  return entries;
}

Usage total_of(const std::vector<StoredEntry>& entries) {
  Usage usage{entries.size()};
  for (const StoredEntry& entry : entries) usage.bytes += entry.bytes;
  return usage;
}

// The content of the statistics file. It has the size too, which saves a walk through the folder.
struct Totals {
  Statistics counts{};
  std::optional<uint64_t> bytes{};
};

Totals read_totals(const fs::path& folder) {
  const std::optional<std::string> text = try_read_file(folder / totals_name);
  const auto stored =
      text ? messages::try_decode<messages::cache::Totals>(parse_or_discard(*text)) : std::nullopt;
  if (!stored) return {};
  return {{stored->hits, stored->shared_hits, stored->misses}, stored->bytes};
}

void update_totals(const fs::path& folder, const std::function<void(Totals&)>& change) {
  const FileDescriptor lock = lock_folder(folder);
  Totals totals = read_totals(folder);
  change(totals);
  const messages::cache::Totals stored{totals.counts.hits, totals.counts.shared_hits,
                                       totals.counts.misses,
                                       totals.bytes ? *totals.bytes : measure_usage(folder).bytes};
  write_file(folder / totals_name, to_text(messages::encode(stored)), folder / drafts_name);
}

Usage evict(const fs::path& folder, uint64_t most_bytes, Totals& totals) {
  std::vector<StoredEntry> entries = list_entries(folder);
  std::sort(entries.begin(), entries.end(),
            [](const StoredEntry& a, const StoredEntry& b) { return a.used < b.used; });
  const uint64_t before = total_of(entries).bytes;
  Usage removed;
  for (const StoredEntry& entry : entries) {
    if (before - removed.bytes <= most_bytes) break;
    std::error_code error;
    fs::remove(folder / entry.name, error);
    if (error) throw file_error("remove", folder / entry.name, error.value());
    removed = {removed.entries + 1, removed.bytes + entry.bytes};
  }
  clear_leftovers(folder / drafts_name, draft_prefix);
  totals.bytes = before - removed.bytes;
  return removed;
}

}  // namespace

uint64_t parse_size(std::string_view text, std::string_view origin) {
  const std::string upper = to_upper(trim(text));
  char* rest = nullptr;
  double bytes = std::strtod(upper.c_str(), &rest);
  std::string_view unit = trim(rest);
  if (const size_t power = unit.empty() ? std::string::npos : size_units.find(unit[0]);
      power != std::string::npos) {
    bytes = std::ldexp(bytes, 10 * static_cast<int>(power + 1));
    unit.remove_prefix(unit.substr(1) == "IB" ? 2 : 1);
  }
  const bool is_in_range = bytes >= 0 && bytes < 1e18;
  if (rest == upper.c_str() || !is_in_range || (!unit.empty() && unit != "B")) {
    throw wrong_input({}, fmt::format("{} is `{}`, which is not a size", origin, text),
                      "write it as 500M or 20G");
  }
  return static_cast<uint64_t>(bytes);
}

std::string size_text(uint64_t bytes) {
  double amount = static_cast<double>(bytes) / 1024;
  size_t power = 0;
  for (; amount >= 1024 && power + 1 < size_units.size(); ++power) amount /= 1024;
  return fmt::format("{:.1f} {}iB", amount, size_units[power]);
}

uint64_t size_limit() {
  const std::string chosen = environment_variable("PRECAST_CACHE_SIZE");
  return parse_size(chosen.empty() ? "10G" : chosen, "PRECAST_CACHE_SIZE");
}

Usage measure_usage(const fs::path& folder) { return total_of(list_entries(folder)); }

Statistics read_statistics(const fs::path& folder) { return read_totals(folder).counts; }

Usage evict_to(const fs::path& folder, uint64_t most_bytes) {
  Usage removed;
  if (fs::is_directory(folder))
    update_totals(folder, [&](Totals& totals) { removed = evict(folder, most_bytes, totals); });
  return removed;
}

void reset_statistics(const fs::path& folder) {
  if (fs::is_directory(folder)) update_totals(folder, [](Totals& totals) { totals.counts = {}; });
}

void account_for(const Store& store, const Statistics& counts, uint64_t most_bytes) {
  clear_leftovers(store.folder() / drafts_name, draft_prefix);
  if (store.written_bytes() + counts.hits + counts.shared_hits + counts.misses == 0) return;
  update_totals(store.folder(), [&](Totals& totals) {
    totals.counts.hits += counts.hits;
    totals.counts.shared_hits += counts.shared_hits;
    totals.counts.misses += counts.misses;
    totals.bytes =
        totals.bytes ? *totals.bytes + store.written_bytes() : measure_usage(store.folder()).bytes;
    // To below the limit, so that the next command need not walk through the folder again.
    if (*totals.bytes > most_bytes) evict(store.folder(), most_bytes / 10 * 9, totals);
  });
}

}  // namespace precast::cache
