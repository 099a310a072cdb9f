// The tuning file holds the measurements of `precast tune`. Each build chooses settings from them.
#pragma once

#include <map>
#include <optional>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/strings.hpp"

namespace precast::tune {

constexpr std::string_view file_name = "precast-tuning.json";

using Sizes = std::map<std::string, int64_t>;

struct Timing {
  double microseconds = 0;  // the median, or 0 if it did not run
  double spread = 0;        // the interquartile range
  std::string dropped{};    // why it did not run
};

struct Candidate {
  Json setting;  // its `variant`, its row of `search` and its autotune `config`, where it has them
  std::string blocks{};           // the number of thread blocks, as an expression in the sizes
  Strings binaries{};             // the first digits of each binary's digest
  std::vector<Timing> timings{};  // one for each of the site's sizes
};

// The measurements of one launch site on one GPU. A launch site is a kernel's entry point, or one
// launch inside a function.
struct Site {
  std::string entry;
  std::string launch;  // empty for a kernel
  std::string target;
  std::string gpu;
  int64_t sm_count = 1;
  std::string cache{};
  std::vector<Sizes> sizes{};
  std::vector<Candidate> candidates{};
};

using Results = std::vector<Site>;

constexpr size_t binary_digits = 12;

// Such as "square: BM=128, num_warps=8".
std::string label_of(const Json& setting);
std::string text_of(const Sizes& sizes);

std::string results_text(const Results& results);
// These throw Error if it is damaged, or of a newer version.
Results parse_results(const std::string& text, const std::string& file);
Results read_results(const fs::path& folder);  // empty if there is no file

// Fresh results replace all earlier ones for the same entry point, target and GPU.
Results merged(Results earlier, const Results& fresh);

}  // namespace precast::tune
