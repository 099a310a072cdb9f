// The tuning file: what `precast tune` measured. It holds no choice, since a build makes those.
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
  double spread = 0;        // between the quartiles
  std::string dropped{};    // why it did not
};

struct Candidate {
  Json setting;  // its `variant`, its row of `search` and its autotune `config`, where it has them
  std::string blocks{};           // how many, as an expression in the sizes
  Strings binaries{};             // by the start of their digests
  std::vector<Timing> timings{};  // one for each of the site's sizes
};

// A kernel's entry point, or one launch of a function, on one GPU.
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

// The fresh ones take the place of all for the same entry point, target and GPU.
Results merged(Results earlier, const Results& fresh);

}  // namespace precast::tune
