// Finds which hints make a difference to a kernel's code, so that a call has to meet only those.
//
// A hint is removed from the arguments before they are compiled, and a guard is made from the same
// arguments. So a binary never relies on more than its guard, whatever the search has found.
#pragma once

#include "export/compilation.hpp"

namespace precast::exporter {

// Returns whether the argument has a hint that some calls may not meet.
bool has_doubtful_hint(const CallArgument& argument);
// Returns the arguments without the doubtful hints that `is_kept` rejects.
languages::Arguments with_hints(languages::Arguments arguments,
                                const std::function<bool(const CallArgument&)>& is_kept);

// A call's arguments with fewer and fewer hints. They all keep the hints "is 1" and the certain
// ones.
struct HintChoices {
  languages::Arguments useful;
  // Also without the integers that matter only to blocks of one element per thread at most.
  languages::Arguments for_large_blocks;
  // Without any integer's hint "a multiple of 16".
  languages::Arguments pointers;
  bool do_pointers_help = false;  // `pointers` gives wider loads or stores than no hints would
  bool is_analysed = false;
};

// Searches for many calls in parallel.
class HintSearch {
 public:
  // `activity` is for the progress line. Throws Error.
  void add(const KernelCall& call, std::string activity);
  void run(worker::JobRunner& runner);
  // Every hint counts as useful if the call was not added, or if its language cannot tell.
  [[nodiscard]] HintChoices choices_for(const KernelCall& call) const;
  // Call this after the calls have been compiled. If that has failed too, its errors say more.
  void warn_of_failures(const CompileBatch& batch, Diagnostics& warnings) const;

 private:
  std::map<std::string, size_t> indices_;
  std::vector<worker::Job> jobs_;
  std::vector<worker::Answer> answers_;
};

// Returns whether a call that meets `conditions` also meets `others`, because they are among them.
bool includes(const Exprs& conditions, const Exprs& others);

// Adds a variant for calls that miss some hints. If it has the same binaries as the previous one,
// the missing hints made no difference after all, and it takes that variant's place and name.
void append_fallback(Variant fallback, std::vector<Variant>& variants);

}  // namespace precast::exporter
