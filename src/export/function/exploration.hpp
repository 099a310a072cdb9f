// Finds every code path through a function that a declared call can take.
//
// A trace with some values reports the guards that it met. For each guard in turn, the search looks
// for values that meet the earlier guards but not that one, and those values are traced next. A
// path is used only if all of its own guards are true, so a bug in this search can lose a path, but
// never make one wrong.
#pragma once

#include <vector>

#include "export/function/function_case.hpp"
#include "expr/search.hpp"
#include "worker/jobs.hpp"

namespace precast::exporter::function {

struct Guard {
  Expr condition;
  // A pin is a guard that fixes a value, as in `n == 4`. The tracer records one where the code
  // needs the actual number.
  bool is_pin = false;
  std::optional<messages::Place> place{};
};

struct Path {
  std::vector<Guard> guards{};
  expr::Values sample{};
  ConfigChoices choices{};
  std::shared_ptr<const messages::trace::Trace> trace{};
  expr::Values typical{};  // of the call that generated kernels are chosen for
  // The steps for any addresses, if those of `trace` need some to be aligned.
  std::shared_ptr<const messages::trace::Trace> unaligned_trace{};

  [[nodiscard]] Exprs conditions() const;
};

// Thrown if the function needs the actual number of multiprocessors, and `dims` does not list its
// values.
struct PinsSmCount {
  Location location;
};

class Exploration {
 public:
  // It is done at once if no valid call has this case.
  explicit Exploration(const FunctionCase& function_case);

  [[nodiscard]] bool is_done() const { return pending_.empty(); }
  void request(std::vector<worker::Job>& jobs);
  // `answers` must match the whole list of jobs that was passed to `request`. Throws Error or
  // PinsSmCount.
  void receive(const std::vector<worker::Answer>& answers, Diagnostics& warnings);
  // Returns the paths found since the last call.
  std::vector<Path> take_paths() { return std::exchange(found_, {}); }
  // Explores the same calls again, with the next configuration for that launch.
  void retry(const Path& path, size_t launch);

 private:
  struct Region {
    Exprs conditions;
    Path start;
  };

  void branch_from(Region region, const worker::Answer& trace, Diagnostics& warnings);
  // These queue a region for tracing, if some valid call lies in it.
  std::optional<expr::Values> queue(Exprs conditions, const Path& from, const Guard& guard,
                                    Diagnostics& warnings);
  void queue_other_values(const Exprs& conditions, const Path& from, const Guard& pin,
                          Diagnostics& warnings);
  void count_split(const Guard& guard);
  void check_pin(const Guard& pin) const;

  const FunctionCase* case_;
  std::vector<Region> pending_;
  std::vector<Path> found_;
  size_t first_job_ = 0;
  size_t region_count_ = 1;
  struct Split {
    Guard guard;
    size_t count = 0;
  };
  std::map<std::pair<std::string, size_t>, Split> splits_;  // by file and line
};

// Returns the path that a call with these values takes, given its trace.
Path path_taken(const FunctionCase& function_case, const expr::Values& values,
                const worker::Answer& trace);

// Finds values that meet the domain and the conditions. It avoids dimensions of 0 where it can.
expr::Search find_call(const FunctionCase& function_case, const Exprs& conditions,
                       const expr::Values& start);

}  // namespace precast::exporter::function
