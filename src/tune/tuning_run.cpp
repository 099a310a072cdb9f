#include "tune/tuning_run.hpp"

#include <fmt/format.h>

#include <fstream>

#include "base/hash.hpp"
#include "base/installation.hpp"
#include "tune/bundle.hpp"
#include "tune/timing.hpp"
#include "worker/forks.hpp"

namespace precast::tune {
namespace {

constexpr std::string_view journal_name = "journal.jsonl";

Json in_fork(const std::function<Json()>& work) {
  Json reply;
  worker::run_in_forks(
      1, {}, [&](size_t) { return work(); }, [&](size_t, Json given) { reply = std::move(given); });
  if (!reply.contains("error")) return reply;
  const Json& error = reply["error"];
  throw Error(
      error.at("kind") == "missing_package" ? ExitStatus::machine_lacks : ExitStatus::failed,
      {{error.at("message"), {}, error.value("hint", ""), error.value("details", "")}});
}

Json describe_gpu() {
  return in_fork([] {
    const Gpu::Facts facts = Gpu(1).facts();
    return Json{
        {"name", facts.name}, {"architecture", facts.architecture}, {"sm_count", facts.sm_count}};
  });
}

const Target* target_for(const Json& gpu, const Targets& targets) {
  const Target chip{
      "", Target::Vendor::nvidia, gpu.at("architecture"), Target::Reach::this_chip, 0, "", 0};
  for (const Target* target : targets) {
    if (target->runs_on(chip)) return target;
  }
  throw machine_lacks(fmt::format("there is no code for this {}", gpu.value("name", "")),
                      "add its target to `targets`");
}

// By key. A line that a crash cut short is passed over.
class Journal {
 public:
  explicit Journal(const fs::path& bundle) : path_(bundle / journal_name) {
    for (const std::string& line : split(try_read_file(path_).value_or(""), '\n')) {
      if (const Json entry = Json::parse(line, nullptr, false); entry.is_object())
        entries.update(entry);
    }
  }

  void add(const std::string& key, const Json& value) {
    std::ofstream file(path_, std::ios::app);
    if (!(file << "\n" << to_text({{key, value}}) << std::flush))
      throw machine_lacks("cannot write " + display_path(path_));
    entries[key] = value;
  }

  Json entries = Json::object();

 private:
  fs::path path_;
};

std::string drop_key(const std::string& key, size_t stage, size_t entrant) {
  return fmt::format("{}/{}/{}", key, stage, entrant);
}

// Returns false if the process can no longer use the GPU.
bool hold_contest(const Json& contest, const std::string& key, Gpu& gpu, Binaries& binaries,
                  Race& race, Journal& journal) {
  Json stages = Json::array();
  try {
    Arena arena(gpu, binaries, contest);
    for (const Json& stage : contest.at("stages")) {
      std::vector<tune::Timing> timings;
      for (const Json& entrant : stage.at("entrants")) {
        const std::string fault =
            journal.entries.value(drop_key(key, stages.size(), timings.size()), "");
        timings.push_back({.dropped = entrant.value("dropped", fault)});
      }
      if (!race.run(arena, stage, contest.at("tolerance"), timings)) {
        journal.add(key, "no candidate runs; of the first, " + timings.front().dropped);
        return true;
      }
      Json& row = stages.emplace_back();
      for (const auto& [time, spread, dropped] : timings) row.push_back({time, spread, dropped});
    }
    journal.add(key, stages);
    return true;
  } catch (const GpuFault& fault) {
    journal.add(race.running ? drop_key(key, stages.size(), *race.running) : key, fault.what());
    return false;
  }
}

void add_timings(tune::Site& site, const Json& contest, const Json& entrants, const Json& timings) {
  site.sizes.push_back(contest.at("sizes"));
  for (size_t i = 0; i < entrants.size(); ++i) {
    const Json& entrant = entrants[i];
    auto candidate =
        std::find_if(site.candidates.begin(), site.candidates.end(),
                     [&](const tune::Candidate& c) { return c.setting == entrant.at("setting"); });
    if (candidate == site.candidates.end())
      candidate = site.candidates.insert(candidate, {entrant.at("setting")});
    candidate->timings.resize(site.sizes.size());
    candidate->timings.back() = {timings.at(i).at(0), timings[i].at(1), timings[i].at(2)};
    candidate->blocks = entrant.value("blocks", candidate->blocks);
    for (const Json& step : entrant.value("steps", Json::array())) {
      const std::string digest = step.value("kernel", "").substr(0, tune::binary_digits);
      if (!digest.empty() && !contains(candidate->binaries, digest))
        candidate->binaries.push_back(digest);
    }
  }
  for (tune::Candidate& candidate : site.candidates) candidate.timings.resize(site.sizes.size());
}

void add_contest(tune::Results& results, tune::Site site, const Json& contest,
                 const Json& timings) {
  site.entry = contest.at("entry");
  for (size_t i = 0; i < timings.size(); ++i) {
    const Json& stage = contest.at("stages").at(i);
    if (stage.at("launch").is_null()) continue;
    site.launch = stage["launch"];
    auto found = std::find_if(results.begin(), results.end(), [&](const tune::Site& s) {
      return s.entry == site.entry && s.launch == site.launch;
    });
    if (found == results.end()) found = results.insert(found, site);
    add_timings(*found, contest, stage.at("entrants"), timings[i]);
  }
}

Json read_plan(const fs::path& bundle) {
  Json plan = Json::parse(try_read_file(bundle / plan_name).value_or(""), nullptr, false);
  if (!plan.is_object() || !plan.contains("contests"))
    throw wrong_input({}, display_path(bundle) + " holds no candidates",
                      "make them with `precast tune --prepare`");
  if (plan.value("precast", "") != tool_version())
    throw wrong_input({},
                      fmt::format("{} was prepared by Precast {}", display_path(bundle),
                                  plan.value("precast", "")),
                      "use one release for both steps");
  return plan;
}

}  // namespace

const Target* target_of_gpu(const Targets& targets) { return target_for(describe_gpu(), targets); }

tune::Results run_tournament(const fs::path& bundle, const RaceOptions& options, Console& console,
                             Diagnostics& problems) {
  const Json plan = read_plan(bundle);
  const Json card = describe_gpu();
  std::vector<Text> names;
  for (const Json& contest : plan["contests"]) names.push_back({contest.at("target"), {}});
  const std::string target(target_for(card, find_targets(names))->name);
  std::vector<std::pair<std::string, const Json*>> contests;
  for (const Json& contest : plan["contests"]) {
    if (contest.at("target") == target)
      contests.emplace_back(sha256(to_text({contest, card, options.is_cold})), &contest);
  }

  const auto work = [&] {
    Journal journal(bundle);
    Gpu gpu(options.seconds);
    Binaries binaries(gpu, plan, bundle);
    Race race(gpu, options.is_cold);
    for (size_t i = 0; i < contests.size(); ++i) {
      const auto& [key, contest] = contests[i];
      if (journal.entries.contains(key)) continue;
      console.show_progress(i, contests.size(), "measuring " + contest->value("entry", ""));
      if (!hold_contest(*contest, key, gpu, binaries, race, journal))
        return Json{{"is_done", false}};
    }
    console.clear_progress();
    return Json{{"is_done", true}};
  };
  while (!in_fork(work).at("is_done")) {
  }

  const Journal journal(bundle);
  tune::Results results;
  const tune::Site blank{
      "", "", target, card.at("name"), card.at("sm_count"), options.is_cold ? "cold" : "warm"};
  for (const auto& [key, contest] : contests) {
    const Json& found = journal.entries.at(key);
    if (found.is_array()) add_contest(results, blank, *contest, found);
    if (!found.is_string()) continue;
    problems.add(
        failure(fmt::format("`{}` at {}: {}", contest->value("entry", ""),
                            tune::text_of(contest->at("sizes")), found.get<std::string>())));
  }
  return results;
}

void forget_progress(const fs::path& bundle) { fs::remove(bundle / journal_name); }

}  // namespace precast::tune
