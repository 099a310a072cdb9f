#include "tune/results/results.hpp"

#include <fmt/format.h>

#include "base/error.hpp"

namespace precast::tune {
namespace {

constexpr int results_version = 1;
constexpr size_t largest_results_mebibytes = 256;

std::string column_of(const Candidate& candidate, double Timing::* member) {
  const auto cell = [&](const Timing& timing) {
    return timing.microseconds > 0 ? fmt::format("{:.2f}", timing.*member) : "null";
  };
  return "[" + join(map_to_strings(candidate.timings, cell), ",") + "]";
}

std::string candidate_text(const Candidate& candidate) {
  std::map<std::string, std::vector<size_t>> dropped;
  for (size_t i = 0; i < candidate.timings.size(); ++i) {
    if (!candidate.timings[i].dropped.empty()) dropped[candidate.timings[i].dropped].push_back(i);
  }
  return fmt::format(
      "  {{\"setting\":{},\n   \"us\":{},\"spread\":{},\"blocks\":{},\"binaries\":{}{}}}",
      to_text(candidate.setting), column_of(candidate, &Timing::microseconds),
      column_of(candidate, &Timing::spread), to_text(candidate.blocks), to_text(candidate.binaries),
      dropped.empty() ? "" : ",\n   \"dropped\":" + to_text(dropped));
}

std::string site_text(const Site& site) {
  return fmt::format(
      "{{\"entry\":{},\"launch\":{},\"target\":{},\"gpu\":{},\"sm_count\":{},\"cache\":{},\n"
      " \"sizes\":{},\n \"candidates\":[\n{}]}}",
      to_text(site.entry), to_text(site.launch), to_text(site.target), to_text(site.gpu),
      site.sm_count, to_text(site.cache), to_text(site.sizes),
      join(map_to_strings(site.candidates, candidate_text), ",\n"));
}

// The JSON library would silently round a fraction down.
int64_t read_integer(const Json& json) {
  if (!json.is_number_integer()) throw std::out_of_range(to_text(json) + " is not an integer");
  return json;
}

Sizes read_sizes(const Json& json) {
  Sizes sizes;
  for (const auto& [name, value] : json.get<Json::object_t>()) sizes[name] = read_integer(value);
  return sizes;
}

Candidate read_candidate(const Json& json, size_t size_count) {
  Candidate candidate{json.at("setting").get<Json::object_t>(), json.at("blocks"),
                      json.at("binaries")};
  (void)label_of(candidate.setting);
  for (size_t i = 0; i < size_count; ++i) {
    const Json& median = json.at("us").at(i);
    candidate.timings.push_back(median.is_null() ? Timing{}
                                                 : Timing{median, json.at("spread").at(i)});
  }
  for (const auto& [reason, indices] : json.value("dropped", Json::object_t{})) {
    for (const Json& index : indices)
      candidate.timings.at(static_cast<size_t>(read_integer(index))).dropped = reason;
  }
  return candidate;
}

}  // namespace

std::string label_of(const Json& setting) {
  Strings parts;
  for (const char* key : {"search", "config"}) {
    for (const auto& [name, value] : setting.value(key, Json::object_t{})) {
      const Json& shown = value.is_object() && value.size() == 1 ? value.front() : value;
      parts.push_back(name + "=" + (shown.is_string() ? shown.get<std::string>() : to_text(shown)));
    }
  }
  std::string variant = setting.value("variant", "default");
  if (parts.empty()) return variant;
  return (variant == "default" ? "" : variant + ": ") + join(parts, ", ");
}

std::string text_of(const Sizes& sizes) {
  const auto pair = [](const auto& size) { return fmt::format("{}={}", size.first, size.second); };
  return join(map_to_strings(sizes, pair), ", ");
}

std::string results_text(const Results& results) {
  return fmt::format("{{\"version\":{},\"results\":[\n{}\n]}}\n", results_version,
                     join(map_to_strings(results, site_text), ",\n"));
}

Results parse_results(const std::string& text, const std::string& file) {
  check_not_utf16({file, text.substr(0, 2)}, ExitStatus::failed);
  try {
    if (is_nested_too_deeply(text))
      throw std::out_of_range(
          fmt::format("it is nested more than {} levels deep", deepest_json_nesting));
    const Json json = Json::parse(text);
    if (const int64_t version = read_integer(json.at("version")); version > results_version) {
      throw machine_lacks(fmt::format("{} has version {}, and this Precast reads up to {}", file,
                                      version, results_version),
                          "install a newer Precast");
    }
    Results results;
    for (const Json& each : json.at("results").get<Json::array_t>()) {
      Site& site = results.emplace_back(Site{each.at("entry"), each.at("launch"), each.at("target"),
                                             each.at("gpu"), read_integer(each.at("sm_count")),
                                             each.at("cache")});
      for (const Json& sizes : each.at("sizes").get<Json::array_t>())
        site.sizes.push_back(read_sizes(sizes));
      if (site.sm_count < 1) throw std::out_of_range("sm_count must be positive");
      for (const Json& candidate : each.at("candidates"))
        site.candidates.push_back(read_candidate(candidate, site.sizes.size()));
    }
    return results;
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw failure(file + " is damaged", "restore it, or remove it and run `precast tune`",
                  error.what());
  }
}

Results read_results(const fs::path& folder) {
  const fs::path path = folder / file_name;
  if (fs::is_regular_file(path))
    check_file_size(display_path(path), fs::file_size(path), largest_results_mebibytes,
                    ExitStatus::failed);
  return fs::exists(path) ? parse_results(read_file(path), display_path(path)) : Results{};
}

Results merged(Results earlier, const Results& fresh) {
  const auto key = [](const Site& site) { return std::tie(site.entry, site.target, site.gpu); };
  std::erase_if(earlier, [&](const Site& old) {
    return std::any_of(fresh.begin(), fresh.end(),
                       [&](const Site& s) { return key(s) == key(old); });
  });
  earlier.insert(earlier.end(), fresh.begin(), fresh.end());
  std::stable_sort(earlier.begin(), earlier.end(),
                   [&](const Site& a, const Site& b) { return key(a) < key(b); });
  return earlier;
}

}  // namespace precast::tune
