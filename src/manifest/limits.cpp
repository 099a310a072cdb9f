#include "manifest/limits.hpp"

#include <fmt/format.h>

namespace precast::manifest {
namespace {

constexpr size_t deepest_toml_nesting = 200;
constexpr double most_type_choices = 1024;
constexpr double most_entry_points = 65'536;
constexpr double most_library_variants = 500'000;

// Returns the offset of the last byte of the comment or string that starts at `start`.
size_t end_of_text(std::string_view text, size_t start) {
  const char quote = text[start];
  if (quote == '#') return std::min(text.find('\n', start), text.size()) - 1;
  const std::string triple(3, quote);
  const bool is_long = text.substr(start).starts_with(triple);
  for (size_t at = start + (is_long ? 3 : 1); at < text.size(); ++at) {
    if (quote == '"' && text[at] == '\\') {
      ++at;
    } else if (!is_long && (text[at] == quote || text[at] == '\n')) {
      return at;
    } else if (is_long && text.substr(at).starts_with(triple)) {
      // Up to two more quotes belong to the string.
      return std::min({text.find_first_not_of(quote, at), text.size(), at + 5}) - 1;
    }
  }
  return text.size();
}

// Counts in floating point, because a product of sizes may not fit in any integer type.
class VariantCounter {
 public:
  void add(const Text& table, const TypeTable& types, double variants_of_each) {
    double choices = 1;
    for (const auto& [variable, listed] : types) {
      choices *= static_cast<double>(listed.size());
      if (choices <= most_type_choices) continue;
      throw wrong_input(variable.location,
                        fmt::format("`types` makes more than {} entry points", most_type_choices),
                        "write a table for each combination that is used");
    }
    entry_points_ += choices;
    variants_ += choices * variants_of_each;
    check(table, entry_points_, most_entry_points, "entry points", "split the library in several");
    check(table, variants_, most_library_variants, "variants",
          "`types`, `specialize` and `variant` multiply, and each optional pointer doubles the "
          "count; list only the rows that are used, and put pointers never passed in `none`");
  }

 private:
  static void check(const Text& table, double count, double limit, std::string_view noun,
                    std::string hint) {
    if (count <= limit) return;
    const std::string amount = count < 1e15 ? fmt::format("{}", count) : "over 10**15";
    throw wrong_input(table.location,
                      fmt::format("with `{}`, the library has {} {}, and the limit is {}",
                                  table.value, amount, noun, limit),
                      std::move(hint));
  }

  double entry_points_ = 0;
  double variants_ = 0;
};

}  // namespace

void check_nesting(const std::shared_ptr<const SourceFile>& file) {
  const std::string_view text = file->text;
  std::vector<size_t> inside{0};  // the depth just inside each open bracket
  size_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '#' || c == '"' || c == '\'') at = end_of_text(text, at);
    if (c == '.') ++depth;
    if (c == '[' || c == '{') inside.push_back(++depth);
    if ((c == ']' || c == '}') && inside.size() > 1) inside.pop_back();
    if (c == ',' || c == '\n') depth = inside.back();
    if (depth <= deepest_toml_nesting) continue;
    throw wrong_input(
        {file, at, 1},
        fmt::format("this is nested too deeply: the limit is {} levels", deepest_toml_nesting),
        "look for brackets that do not close; each dot in a key is a level too");
  }
}

void check_variant_count(const Manifest& manifest) {
  VariantCounter counter;
  for (const KernelSpec& kernel : manifest.kernels) {
    auto count = static_cast<double>(kernel.variants.size());
    for (const Axis& axis : kernel.axes) count *= static_cast<double>(axis.rows.size());
    for (const auto* list : {&kernel.signature, &kernel.host}) {
      for (const ParameterSpec& parameter : *list) count *= parameter.type.is_optional ? 2 : 1;
    }
    counter.add(kernel.name, kernel.types, count);
  }
  for (const FunctionSpec& function : manifest.functions) {
    double count = 1;
    for (const ArgumentSpec* argument : function.c_arguments())
      count *= argument->type.is_optional ? 2 : 1;
    counter.add(function.name, function.types, count);
  }
}

}  // namespace precast::manifest
