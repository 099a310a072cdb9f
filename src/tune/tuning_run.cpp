#include "tune/tuning_run.hpp"

#include <fmt/format.h>

#include "base/hash.hpp"
#include "base/match.hpp"
#include "messages/worker.hpp"
#include "tune/journal.hpp"
#include "tune/timing.hpp"
#include "worker/forks.hpp"

namespace precast::tune {
namespace {

struct KeyedCase {
  std::string key;  // in the journal
  const planned::Case* tuning_case;
};

// Returns what `work` returns, or throws what it throws.
template <typename Message>
Message in_fork(const std::function<Message()>& work) {
  worker::Reply reply;
  worker::run_in_forks(
      1, {}, [&](size_t) { return worker::Reply{messages::encode(work())}; },
      [&](size_t, worker::Reply given) { reply = std::move(given); });
  if (!reply.problem) return messages::decode<Message>(reply.result);
  const messages::Problem& problem = *reply.problem;
  const bool is_missing = problem.kind == messages::ProblemKind::missing_package;
  throw Error(is_missing ? ExitStatus::machine_lacks : ExitStatus::failed,
              {{problem.message, {}, problem.hint, problem.details}});
}

planned::Card find_card() {
  return in_fork<planned::Card>([] {
    const Gpu::Facts facts = Gpu(1).facts();
    return planned::Card{facts.name, facts.architecture, facts.sm_count};
  });
}

const Target* target_for(const planned::Card& card, const Targets& targets) {
  const Target chip{"", Target::Vendor::nvidia, card.architecture, Target::Reach::this_chip, 0, "",
                    0};
  for (const Target* target : targets) {
    if (target->runs_on(chip)) return target;
  }
  throw machine_lacks(fmt::format("there is no code for this {}", card.name),
                      "add its target to `targets`");
}

// Measures cases in this process, and writes each result to the journal.
class CaseMeasurer {
 public:
  CaseMeasurer(const planned::Plan& plan, const fs::path& bundle, const TimingOptions& options)
      : bundle_(bundle),
        journal_(bundle),
        gpu_(options.seconds),
        launcher_(plan.kernels, bundle),
        timer_(gpu_, launcher_, options.is_cold) {}

  [[nodiscard]] const Journal& journal() const { return journal_; }

  // Returns false if the process can no longer use the GPU.
  bool measure(const planned::Case& tuning_case, const std::string& key) {
    std::vector<std::vector<planned::Timing>> measured;
    try {
      CaseBuffers buffers(gpu_, launcher_, tuning_case, bundle_);
      for (const planned::LaunchCandidates& launch : tuning_case.launches) {
        std::vector<planned::Timing> timings;
        for (const planned::Candidate& candidate : launch.candidates) {
          const std::string fault = journal_.fault_of(key, measured.size(), timings.size());
          timings.push_back({0, 0, candidate.dropped.empty() ? fault : candidate.dropped});
        }
        if (!timer_.time_launch(buffers, launch, tuning_case.tolerance, timings)) {
          journal_.add(planned::CaseFailed{
              "no candidate runs; of the first, " + timings.at(0).dropped, key});
          return true;
        }
        measured.push_back(std::move(timings));
      }
      journal_.add(planned::CaseMeasured{measured, key});
      return true;
    } catch (const GpuFault& fault) {
      if (const std::optional<size_t> candidate = timer_.running_candidate()) {
        journal_.add(planned::CandidateFaulted{fault.what(), key, measured.size(), *candidate});
      } else {
        journal_.add(planned::CaseFailed{fault.what(), key});
      }
      return false;
    }
  }

 private:
  fs::path bundle_;
  Journal journal_;
  Gpu gpu_;
  Launcher launcher_;
  CandidateTimer timer_;
};

void add_timings(Site& site, const planned::Plan& plan,
                 const std::vector<planned::Candidate>& candidates,
                 const std::vector<planned::Timing>& timings) {
  for (size_t i = 0; i < candidates.size(); ++i) {
    const planned::Candidate& measured = candidates[i];
    auto stored = std::find_if(site.candidates.begin(), site.candidates.end(),
                               [&](const Candidate& c) { return c.setting == measured.setting; });
    if (stored == site.candidates.end())
      stored = site.candidates.insert(stored, {measured.setting});
    const planned::Timing& timing = timings.at(i);
    stored->timings.resize(site.sizes.size());
    stored->timings.back() = {timing.microseconds, timing.spread, timing.dropped};
    if (measured.dropped.empty()) stored->blocks = measured.blocks;
    for (const planned::Launch* launch : launches_of(measured)) {
      const std::string digest = plan.kernels.at(launch->kernel).image.substr(0, binary_digits);
      if (!contains(stored->binaries, digest)) stored->binaries.push_back(digest);
    }
  }
  for (Candidate& candidate : site.candidates) candidate.timings.resize(site.sizes.size());
}

// `site` gives the target, the GPU and the state of the cache.
void add_case(Results& results, Site site, const planned::Plan& plan,
              const planned::Case& tuning_case, const planned::CaseMeasured& measured) {
  site.entry = tuning_case.entry;
  for (size_t i = 0; i < measured.timings.size(); ++i) {
    const planned::LaunchCandidates& launch = tuning_case.launches.at(i);
    if (!launch.site) continue;
    site.launch = *launch.site;
    auto found = std::find_if(results.begin(), results.end(), [&](const Site& s) {
      return s.entry == site.entry && s.launch == site.launch;
    });
    if (found == results.end()) found = results.insert(found, site);
    found->sizes.push_back(tuning_case.sizes);
    add_timings(*found, plan, launch.candidates, measured.timings[i]);
  }
}

}  // namespace

const Target* target_of_gpu(const Targets& targets) { return target_for(find_card(), targets); }

Results measure_bundle(const fs::path& bundle, const TimingOptions& options, Console& console,
                       Diagnostics& problems) {
  const planned::Plan plan = read_plan(bundle);
  const planned::Card card = find_card();
  std::vector<Text> names;
  for (const planned::Case& each : plan.cases) names.push_back({each.target, {}});
  const std::string target(target_for(card, find_targets(names))->name);
  std::vector<KeyedCase> cases;
  for (const planned::Case& each : plan.cases) {
    if (each.target != target) continue;
    const Json identity =
        Json::array({messages::encode(each), messages::encode(card), options.is_cold});
    cases.push_back({sha256(to_text(identity)), &each});
  }

  const auto measure_until_fault = [&] {
    CaseMeasurer measurer(plan, bundle, options);
    for (size_t i = 0; i < cases.size(); ++i) {
      const auto& [key, tuning_case] = cases[i];
      if (measurer.journal().is_finished(key)) continue;
      console.show_progress(i, cases.size(), "measuring " + tuning_case->entry);
      if (!measurer.measure(*tuning_case, key)) return planned::Progress{false};
    }
    console.clear_progress();
    return planned::Progress{true};
  };
  while (!in_fork<planned::Progress>(measure_until_fault).is_done) {
  }

  const Journal journal(bundle);
  Results results;
  const Site blank{"", "", target, card.name, card.sm_count, options.is_cold ? "cold" : "warm"};
  for (const KeyedCase& each : cases) {
    const planned::Case& tuning_case = *each.tuning_case;
    match(
        journal.result_of(each.key),
        [&](const planned::CaseMeasured& measured) {
          add_case(results, blank, plan, tuning_case, measured);
        },
        [&](const planned::CaseFailed& failed) {
          problems.add(failure(fmt::format("`{}` at {}: {}", tuning_case.entry,
                                           text_of(tuning_case.sizes), failed.reason)));
        });
  }
  return results;
}

}  // namespace precast::tune
