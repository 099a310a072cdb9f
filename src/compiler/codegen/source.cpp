#include "compiler/codegen/source.hpp"

#include <fmt/format.h>

#include <cmath>

namespace precast::compiler {
namespace {

// Python's keywords, and the names that any kernel may use.
constexpr std::string_view reserved =
    "False None True and as assert async await break class continue def del elif else except "
    "finally for from global if import in is lambda nonlocal not or pass raise return try while "
    "with yield float int range min max tl triton libdevice T tilelang main tile row column start "
    "lane step batch grid warmup num_warps num_stages num_ctas maxnreg debug self";

constexpr size_t most_comments = 8;
constexpr size_t longest_comment = 98;

}  // namespace

Source::Source(const Graph& graph, const Tiled& tiled, const TileTarget& target, Stage stage)
    : graph_(graph), tiled_(tiled), target_(target), stage_(std::move(stage)) {
  reserve(reserved);
}

void Source::line(std::string_view text) {
  body_ += fmt::format("{:{}}{}\n", "", 4 * depth_, text);
}

void Source::reserve(std::string_view text) {
  for (std::string& name : identifiers_in(text)) names_.insert(std::move(name));
}

std::string Source::fresh(const std::string& stem) {
  const std::string base = is_draft() || !is_identifier(stem) || stem[0] == '_' ? "value" : stem;
  std::string name = base;
  while (!names_.insert(name).second) name = fmt::format("{}_{}", base, ++stem_counts_[base] + 1);
  return name;
}

std::string Source::let(const std::string& stem, const std::string& text) {
  std::string name = fresh(stem);
  line(name + " = " + text);
  return name;
}

std::string Source::stem_of(const Value& value) const {
  if (value.kind == Value::Kind::load) return graph_.storages[value.storage].name;
  if (value.node == no_node) return value.type == data_type("i1") ? "is_inside" : value.function;
  const Node& node = graph_.nodes[value.node];
  const std::string& variable = node.operation().variable;
  if (!variable.empty()) return variable;
  const std::string name = node.name();
  return contains(split(reserved, ' '), name) ? name + "_" : name;
}

std::string Source::pointer(size_t storage) {
  const auto known =
      std::ranges::find(pointers_, storage, &messages::templates::PointerParameter::storage);
  if (known != pointers_.end()) return known->name;
  const Storage& about = graph_.storages[storage];
  pointers_.push_back({storage, fresh(about.name + "_ptr"), std::string(about.type->name)});
  return pointers_.back().name;
}

std::string Source::descriptor(messages::templates::DescriptorParameter about) {
  about.name = fresh(graph_.storages[about.base].name + "_desc");
  return descriptors_.emplace_back(std::move(about)).name;
}

std::string Source::scalar(const expr::Expr& formula, const DataType* type) {
  std::string& name = scalars_[fmt::format("{}: {}", formula.text(), type->name)];
  if (name.empty()) {
    name = fresh(formula.op() == expr::Op::variable ? formula.text()
                 : type->is_integer()               ? "size"
                                                    : "scalar");
    numbers_.push_back({formula.text(), name, std::string(type->name)});
  }
  return name;
}

std::string Source::size(const Index& size) {
  if (const std::optional<int64_t> constant = size.constant()) return std::to_string(*constant);
  return scalar(size.formula(), data_type(tiled_.has_wide_loops || size.is_wide() ? "i64" : "i32"));
}

std::string Source::offset(const Index& address) {
  const Index offset = address.offset();
  const char* type = address.is_wide() ? "i64" : "i32";
  if (Draft* const* draft = std::get_if<Draft*>(&stage_)) {
    (*draft)->offsets.push_back(offset);
    return fmt::format("offset_{}", type);
  }
  if (!std::get<Final>(stage_).varies.at(offset_count_++)) return offset == 0 ? "" : size(offset);
  numbers_.push_back({offset.formula().text(), fresh("offset"), type});
  return numbers_.back().name;
}

std::vector<messages::templates::Parameter> Source::parameters() const {
  std::vector<messages::templates::Parameter> all(descriptors_.begin(), descriptors_.end());
  for (const bool is_output : {false, true}) {
    for (const auto& pointer : pointers_) {
      if ((std::ranges::count(tiled_.nest.stores, pointer.storage, &Store::storage) > 0) ==
          is_output)
        all.emplace_back(pointer);
    }
  }
  all.insert(all.end(), numbers_.begin(), numbers_.end());
  return all;
}

std::string Source::comments() const {
  Strings lines;
  for (const size_t node : tiled_.nest.nodes) {
    const messages::graph::Operation& operation = graph_.nodes[node].operation();
    if (is_draft() || !operation.place) continue;
    const std::string& file = operation.place->file;
    std::string text = fmt::format("# {}:{}: {}", file.substr(file.rfind('/') + 1),
                                   operation.place->line, trim(operation.source_line));
    // The user's text must stay on this one line.
    std::ranges::replace_if(text, [](char c) { return c < ' ' || c > '~'; }, '?');
    if (text.size() > longest_comment) text = text.substr(0, longest_comment - 3) + "...";
    if (!contains(lines, text + "\n")) lines.push_back(text + "\n");
  }
  if (lines.size() > most_comments) {
    lines[most_comments - 1] =
        fmt::format("# and {} more lines\n", lines.size() - most_comments + 1);
    lines.resize(most_comments);
  }
  return join(lines, "");
}

Strings identifiers_in(std::string_view text) {
  Strings names;
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t start = at;
    while (at < text.size() && is_identifier_character(text[at])) ++at;
    if (at > start) names.emplace_back(text.substr(start, at - start));
  }
  return names;
}

std::string as_operand(const std::string& text) {
  int depth = 0;
  for (const char character : text) {
    depth += character == '(' || character == '['   ? 1
             : character == ')' || character == ']' ? -1
                                                    : 0;
    if (depth == 0 && character == ' ') return "(" + text + ")";
  }
  return text.starts_with('-') || text.starts_with('~') ? "(" + text + ")" : text;
}

std::string fill_in(std::string_view pattern, const Strings& operands, std::string_view type) {
  std::string text;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const std::string_view rest = pattern.substr(at);
    const size_t digit = rest.size() > 2 ? static_cast<size_t>(rest[1] - '0') : operands.size();
    if (rest.starts_with("{type}")) {
      text += type;
      at += std::string_view("type}").size();
    } else if (rest[0] == '{' && digit < operands.size() && rest[2] == '}') {
      const bool is_argument = (text.ends_with('(') || text.ends_with(", ")) && rest.size() > 3 &&
                               (rest[3] == ',' || rest[3] == ')');
      text += is_argument ? operands[digit] : as_operand(operands[digit]);
      at += 2;
    } else {
      text += rest[0];
      at += rest.starts_with("{{") || rest.starts_with("}}") ? 1U : 0U;
    }
  }
  return text;
}

std::string literal_text(const expr::Expr& literal, const DataType* type) {
  if (type->kind == DataType::Kind::boolean) return expr::truth(literal).text();
  if (type->kind == DataType::Kind::floating)
    return expr::Expr::make(expr::Op::to_float, {literal}).text();
  // An integer wraps around, as it does when PyTorch converts it.
  const auto bits =
      static_cast<uint64_t>(expr::Expr::make(expr::Op::to_int, {literal}).as_integer());
  const uint32_t unused = 64 - 8 * type->bytes;
  if (type->kind == DataType::Kind::unsigned_integer)
    return std::to_string(bits << unused >> unused);
  return std::to_string(static_cast<int64_t>(bits << unused) >> unused);
}

}  // namespace precast::compiler
