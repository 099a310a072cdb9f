// Writes a kernel that gives each of its thread blocks to one of several independent parts.
#include <fmt/format.h>

#include "base/match.hpp"
#include "compiler/codegen/kernels.hpp"

namespace precast::compiler {
namespace {

namespace templates = messages::templates;

// Parts share their pointers, but each has its own numbers and descriptors.
class Parameters {
 public:
  explicit Parameters(const std::vector<Part>& parts) {
    for (const Part& part : parts) names_.insert(part.name);
  }

  std::string add(templates::Parameter parameter) {
    std::string& name = match(parameter, [](auto& each) -> std::string& { return each.name; });
    if (const auto* pointer = std::get_if<templates::PointerParameter>(&parameter)) {
      if (const auto known = pointers_.find(pointer->storage); known != pointers_.end())
        return known->second;
    }
    const std::string stem = name;
    for (int ordinal = 2; !names_.insert(name).second; ++ordinal)
      name = fmt::format("{}_{}", stem, ordinal);
    if (const auto* pointer = std::get_if<templates::PointerParameter>(&parameter))
      pointers_[pointer->storage] = name;
    all_.push_back(parameter);
    return name;
  }

  [[nodiscard]] const std::vector<templates::Parameter>& all() const { return all_; }

 private:
  std::vector<templates::Parameter> all_;
  std::set<std::string> names_{"tile"};
  std::map<size_t, std::string> pointers_;
};

// All parts are launched with the settings that suit every one.
messages::Constants common_options(const std::vector<Part>& parts) {
  messages::Constants options;
  for (const Part& part : parts) {
    for (const auto& [name, value] : part.kernel.options) {
      const auto [entry, is_new] = options.emplace(name, value);
      const auto* number = std::get_if<int64_t>(&value);
      if (number == nullptr) continue;
      const int64_t known = std::get<int64_t>(entry->second);
      entry->second = name == "num_warps" ? std::max(known, *number) : std::min(known, *number);
    }
  }
  if (!std::ranges::all_of(parts,
                           [](const Part& p) { return p.kernel.options.contains("maxnreg"); }))
    options.erase("maxnreg");
  return options;
}

}  // namespace

Kernel write_joined(const std::vector<Part>& parts) {
  Parameters parameters(parts);
  std::string body = "    tile = tl.program_id(0)\n";
  std::string start;
  Index count;
  for (const Part& part : parts) {
    Strings arguments{start.empty() ? "tile" : "tile - " + start};
    for (const templates::Parameter& each : part.kernel.parameters)
      arguments.push_back(parameters.add(each));
    count = count + part.programs;
    // With `else`, Triton would give the two branches separate shared memory.
    Strings conditions;
    if (!start.empty()) conditions.push_back("tile >= " + start);
    if (&part != &parts.back()) {
      start = count.formula().text();
      if (!count.constant())
        start = parameters.add(templates::NumberParameter{start, "end", "i32"});
      conditions.push_back("tile < " + start);
    }
    body += fmt::format("    if {}:\n", join(conditions, " and "));
    body += fmt::format("        {}({})\n", part.name, join(arguments, ", "));
  }
  return {.text = fmt::format("@triton.jit\ndef {}({}):\n{}", name_placeholder,
                              declarations_of(parameters.all()), body),
          .parameters = parameters.all(),
          .grid = count.formula().text(),
          .options = common_options(parts),
          .uses_dot = parts[0].kernel.uses_dot};
}

}  // namespace precast::compiler
