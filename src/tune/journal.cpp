#include "tune/journal.hpp"

#include <fstream>

#include "base/match.hpp"

namespace precast::tune {
namespace {

constexpr std::string_view journal_name = "journal.jsonl";

}  // namespace

Journal::Journal(const fs::path& bundle) : path_(bundle / journal_name) {
  for (const std::string& line : split(try_read_file(path_).value_or(""), '\n')) {
    if (const auto entry = messages::try_decode<planned::JournalEntry>(parse_or_discard(line)))
      remember(*entry);
  }
}

void Journal::add(const planned::JournalEntry& entry) {
  std::ofstream file(path_, std::ios::app);
  // The line break comes first, so that it also ends a line that was cut short.
  if (!(file << "\n" << to_text(messages::encode(entry)) << std::flush))
    throw machine_lacks("cannot write " + display_path(path_));
  remember(entry);
}

std::string Journal::fault_of(const std::string& key, size_t launch, size_t candidate) const {
  const auto found = faults_.find({key, launch, candidate});
  return found != faults_.end() ? found->second : "";
}

void Journal::remember(const planned::JournalEntry& entry) {
  match(
      entry, [&](const planned::CaseMeasured& measured) { results_[measured.key] = measured; },
      [&](const planned::CaseFailed& failed) { results_[failed.key] = failed; },
      [&](const planned::CandidateFaulted& faulted) {
        faults_[{faulted.key, faulted.launch, faulted.candidate}] = faulted.fault;
      });
}

void remove_journal(const fs::path& bundle) { fs::remove(bundle / journal_name); }

}  // namespace precast::tune
