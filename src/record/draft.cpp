#include "record/draft.hpp"

#include <fmt/format.h>

#include "base/match.hpp"
#include "expr/syntax.hpp"
#include "record/toml_text.hpp"

namespace precast::record {
namespace {

constexpr size_t line_width = 100;

std::string entry_text(const Entry& entry) {
  std::string text = fmt::format("{}: {}{}{}", entry.name, entry.is_mutable ? "mut " : "",
                                 entry.is_on_host ? "host " : "", entry.type);
  if (!entry.is_tensor) return text;
  text += "[" + join(entry.sizes, ", ") + "]";
  if (!entry.strides.empty()) text += " strides(" + join(entry.strides, ", ") + ")";
  if (entry.is_optional) text += '?';
  return entry.is_unaligned ? text + ":any" : text;
}

std::string result_text(const Result& result, const Draft& draft) {
  if (!result.output) {
    const bool is_updated =
        std::any_of(draft.inputs.begin(), draft.inputs.end(), [&](const Entry& input) {
          return input.name == result.input && input.is_mutable && !input.is_optional;
        });
    return is_updated && result.is_whole_input ? result.input : "_";
  }
  Entry output = *result.output;
  output.strides.resize(result.axis_order.size());
  std::string span = "1";
  for (const size_t axis : result.axis_order) {
    output.strides[axis] = span;
    span = product_of({span, output.sizes[axis]});
  }
  return entry_text(output);
}

// Names and formulas have no character that a string of TOML must escape.
std::string entries_line(std::string_view key, const Strings& entries) {
  std::string line = fmt::format("{} = \"{}\"\n", key, join(entries, ", "));
  if (line.size() <= line_width) return line;
  return fmt::format("{} = \"\"\"\n    {}\"\"\"\n", key, join(entries, ",\n    "));
}

std::string list_line(std::string_view key, const Strings& items) {
  if (items.empty()) return "";
  std::string line = fmt::format("{} = [{}]\n", key, join(items, ", "));
  if (line.size() <= line_width) return line;
  return fmt::format("{} = [\n    {},\n]\n", key, join(items, ",\n    "));
}

// An inline table must stay on one line, so a long one is written with dotted keys.
std::string pairs_lines(std::string_view key, const Pairs& pairs) {
  if (pairs.empty()) return "";
  const Strings entries = map_to_strings(
      pairs, [](const auto& pair) { return toml_key(pair.first) + " = " + pair.second; });
  std::string line = fmt::format("{} = {{ {} }}\n", key, join(entries, ", "));
  if (line.size() <= line_width) return line;
  return fmt::format("{}.{}\n", key, join(entries, fmt::format("\n{}.", key)));
}

std::optional<std::string> items_as_toml(const std::vector<messages::Constant>& items) {
  Strings texts;
  for (const messages::Constant& item : items) {
    const std::optional<std::string> text = constant_as_toml(item);
    if (!text) return std::nullopt;
    texts.push_back(*text);
  }
  return "[" + join(texts, ", ") + "]";
}

}  // namespace

std::optional<std::string> constant_as_toml(const messages::Constant& constant) {
  using Toml = std::optional<std::string>;
  return match(
      constant, [](bool value) -> Toml { return toml_value(value); },
      [](int64_t value) -> Toml { return toml_value(value); },
      // A manifest would read such a string as a dtype.
      [](const std::string& text) { return text.starts_with("tl.") ? Toml{} : toml_value(text); },
      [](const messages::Float& real) -> Toml {
        return toml_value(std::strtod(real.text.c_str(), nullptr));
      },
      [](const messages::DType& dtype) -> Toml { return toml_value("tl." + dtype.name); },
      [](const messages::TorchDType& dtype) -> Toml {
        return fmt::format("{{ dtype = {} }}", toml_value(dtype.name));
      },
      [](const messages::Tuple& tuple) { return items_as_toml(tuple.items); },
      [](const messages::PythonObject& object) -> Toml {
        if (object.call) return std::nullopt;
        const auto& [name, file, module] = object.reference;
        return fmt::format("{{ python = {} }}", toml_value(file + module + ":" + name));
      },
      [](const auto& /*other*/) -> Toml { return std::nullopt; });
}

std::vector<const Dimension*> Draft::used_dimensions() const {
  std::vector<const Entry*> entries;
  for (const auto* list : {&inputs, &weights}) {
    for (const Entry& entry : *list) entries.push_back(&entry);
  }
  for (const Result& result : results) {
    if (result.output) entries.push_back(&*result.output);
  }
  std::vector<const Dimension*> used;
  for (const Entry* entry : entries) {
    for (const std::string& formula :
         concatenate({{c_name_of(entry->name)}, entry->sizes, entry->strides})) {
      const Strings names = is_identifier(formula)
                                ? Strings{formula}
                                : expr::names_in(expr::parse(Text::standalone(python, formula)));
      for (const Dimension& dimension : dimensions) {
        if (contains(names, dimension.name) && !contains(used, &dimension))
          used.push_back(&dimension);
      }
    }
  }
  return used;
}

std::string Draft::text() const {
  std::string text = fmt::format("python = {}\n", toml_value(python));
  text += pairs_lines("init", init);
  text += entries_line("signature", map_to_strings(inputs, entry_text));
  if (!weights.empty()) text += entries_line("weights", map_to_strings(weights, entry_text));
  if (!results.empty()) {
    text += entries_line("returns", map_to_strings(results, [&](const Result& result) {
                           return result_text(result, *this);
                         }));
  }
  Pairs extents;
  for (const Dimension* dimension : used_dimensions())
    extents.emplace_back(dimension->name, dimension->extent());
  text += pairs_lines("dims", extents);
  if (!requirement.empty()) text += fmt::format("requires = {}\n", toml_value(requirement));
  text += pairs_lines("constants", constants);
  text +=
      list_line("none", map_to_strings(none, [](const auto& name) { return toml_value(name); }));
  text += pairs_lines("classes", classes);
  if (fuses) text += "fuse = true\n";
  if (!saved_inputs.empty()) text += fmt::format("saved_inputs = {}\n", toml_value(saved_inputs));
  return text + list_line("examples", examples);
}

}  // namespace precast::record
