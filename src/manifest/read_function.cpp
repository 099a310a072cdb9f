#include "manifest/read_function.hpp"

#include <fmt/format.h>

#include <set>

#include "manifest/read_tests.hpp"
#include "manifest/read_values.hpp"
#include "manifest/search.hpp"

namespace precast::manifest {
namespace {

int64_t read_bound(const Text& text) {
  return expr::resolve_integer(expr::parse(text), {}).as_integer();
}

Extent read_extent(const Node& node) {
  if (node.is_string()) {
    const Text text = node.text();
    const size_t dots = text.value.find("..");
    if (dots == std::string::npos) {
      throw wrong_input(text.location, "expected a range",
                        R"(write "1..4096", or a list such as [32, 48])");
    }
    const Extent extent{read_bound(text.slice(0, dots)),
                        read_bound(text.slice(dots + 2, std::string::npos))};
    if (extent.low > extent.high) throw wrong_input(text.location, "this range is empty");
    return extent;
  }
  constexpr size_t most_values = 4096;
  if (node.children.size() > most_values) {
    throw wrong_input(node.key.location,
                      fmt::format("this set has {} values, and the limit is {}",
                                  node.children.size(), most_values),
                      R"(give a range, and narrow it with `requires`, such as "n % 16 == 0")");
  }
  std::set<int64_t> values;
  for (const Node& item : node.kind == Node::Kind::array ? node.items() : std::vector{node}) {
    if (!values.insert(item.integer()).second)
      throw wrong_input(item.location, "this is listed twice");
  }
  if (values.empty()) throw wrong_input(node.location, "this list needs at least one value");
  return {*values.begin(), *values.rbegin(), {values.begin(), values.end()}};
}

void check_results(const FunctionSpec& function) {
  for (const ArgumentSpec& result : function.results) {
    const std::string& name = result.name.value;
    if (result.kind == ArgumentSpec::Kind::scalar) {
      throw wrong_input(result.name.location, "only tensors can be returned",
                        "write `_` to drop a value, or give its sizes as in `y: bf16[rows, cols]`");
    }
    const ArgumentSpec* input = function.find_input(name);
    if (result.kind == ArgumentSpec::Kind::bare && name != "_" &&
        (input == nullptr || !input->is_mutable)) {
      throw wrong_input(result.name.location, fmt::format("`{}` is not a `mut` input", name),
                        "a name alone stores the value in that input; a new output needs a type");
    }
  }
}

Table<Constant> read_constants(const Node* table) {
  Table<Constant> constants;
  if (table == nullptr) return constants;
  for (const Node& entry : table->entries()) constants.push_back({entry.key, read_constant(entry)});
  return constants;
}

// Makes `{ a = { b = 1 } }` the same as `{ "a.b" = 1 }`. A table whose only key is one of
// `value_keys` is a value.
std::vector<Node> members_in(const Node& table, const Strings& value_keys) {
  std::vector<Node> members;
  for (const Node& entry : table.entries()) {
    const bool is_value =
        entry.kind != Node::Kind::table || entry.children.empty() ||
        (entry.children.size() == 1 && contains(value_keys, entry.children[0].key.value));
    if (is_value) {
      members.push_back(entry);
      continue;
    }
    for (Node& member : members_in(entry, value_keys)) {
      member.key.value = entry.key.value + "." + member.key.value;
      members.push_back(std::move(member));
    }
  }
  return members;
}

Reference reference_in(const Text& text) {
  return read_reference(
      {.kind = Node::Kind::value, .key = text, .location = text.location, .value = text.value});
}

const ArgumentSpec& input_named(const Text& name, const FunctionSpec& function) {
  if (const ArgumentSpec* input = function.find_input(name.value)) return *input;
  throw wrong_input(
      name.location, fmt::format("`{}` is not in `signature`", name.value),
      suggest(name.value, map_to_strings(function.inputs, [](const ArgumentSpec& input) {
                return input.name.value;
              })));
}

void read_replacements(const Node& table, FunctionSpec& function) {
  for (const Node& entry : table.entries()) {
    const Replacement& replacement = function.replacements.emplace_back(
        Replacement{reference_in(entry.key), split_text(entry.text(), ',')});
    for (const Text& name : replacement.inputs) input_named(name, function);
  }
}

Reference read_python_variable(const Text& text) {
  if (text.value.starts_with("self.")) return {{}, text};
  if (text.value.find(':') != std::string::npos) return reference_in(text);
  throw wrong_input(text.location, fmt::format("`{}` does not name a Python variable", text.value),
                    R"(write "self.name", "file.py:name" or "package.module:name", in quotes)");
}

void read_state(const Node& table, FunctionSpec& function) {
  for (const Node& entry : table.entries()) {
    const BoundState bound{read_python_variable(entry.key), entry.text()};
    const std::string& name = bound.input.value;
    const ArgumentSpec& input = input_named(bound.input, function);
    if (!input.is_mutable || input.type.is_optional) {
      throw wrong_input(bound.input.location, fmt::format("`{}` cannot hold state", name),
                        fmt::format("declare it as `{}: mut ...`, and not as optional", name));
    }
    if (std::any_of(function.state.begin(), function.state.end(),
                    [&](const BoundState& other) { return other.input.value == name; })) {
      throw wrong_input(bound.input.location, fmt::format("`{}` is bound twice", name),
                        "give each variable an input of its own");
    }
    function.state.push_back(bound);
  }
}

void read_scratch(const Node& list, FunctionSpec& function) {
  for (const Text& text : list.texts())
    function.scratch.push_back(text.value == "*" ? Reference{{}, text}
                                                 : read_python_variable(text));
}

bool read_flag(const Node& node) {
  if (node.kind != Node::Kind::value || expr::type_of(node.value) != expr::Type::boolean)
    throw node.must_be("true or false");
  return std::get<bool>(node.value);
}

bool read_allows_tf32(const Node& precision, bool fuses) {
  const std::string name = precision.text().value;
  if (name != "full" && name != "tf32") throw precision.must_be(R"("full" or "tf32")");
  if (!fuses) {
    throw wrong_input(
        precision.key.location, "`precision` applies only to generated kernels",
        "set `fuse = true`; in a kernel of your own, `tl.dot` takes `input_precision`");
  }
  return name == "tf32";
}

void read_classes(const Node& table, FunctionSpec& function) {
  Strings paths =
      map_to_strings(function.constants, [](const auto& each) { return each.name.value; });
  for (const ArgumentSpec& input : function.inputs)
    paths.push_back(input.path.empty() ? input.name.value : input.path);
  for (const Node& entry : members_in(table, {})) {
    const std::string& path = entry.key.value;
    if (std::ranges::none_of(paths, [&](const std::string& each) {
          return each == path || each.starts_with(path + ".");
        })) {
      throw wrong_input(
          entry.key.location, fmt::format("there is no argument `{}`", path),
          fmt::format("name its members in `signature`, as in `{}.x: fp32[N]`", path));
    }
    const Text name = entry.text();
    const bool is_built_in = contains(Strings{"dict", "list", "tuple"}, name.value);
    if (!is_built_in && name.value.find(':') == std::string::npos)
      throw entry.must_be(R"("dict", "list", "tuple" or a class, as in "file.py:Name")");
    function.classes.push_back({entry.key, is_built_in ? ClassName{{}, name} : reference_in(name)});
  }
}

void read_keys_by_kernel(const Node& table, FunctionSpec& function) {
  if (const Node* configs = table.find("configs")) {
    for (const Node& entry : configs->entries())
      function.configs.push_back({entry.key, read_constants(&entry)});
  }
  if (const Node* search = table.find("search")) {
    for (const Node& entry : search->entries())
      function.search.push_back({entry.key, read_search(entry)});
  }
  if (const Node* kernels = table.find("at_run_time")) {
    for (const Node& entry : kernels->entries())
      function.at_run_time.push_back({entry.key, entry.texts()});
  }
}

}  // namespace

std::vector<ArgumentSpec> read_inputs(const Node& node) {
  std::vector<ArgumentSpec> inputs = parse_arguments(node.text());
  for (const ArgumentSpec& input : inputs) {
    const bool is_weight = node.key.value == "weights";
    if (input.kind == ArgumentSpec::Kind::bare ||
        (is_weight && input.kind != ArgumentSpec::Kind::tensor)) {
      throw wrong_input(
          input.name.location, fmt::format("`{}` needs a type", input.name.value),
          is_weight ? "write a weight as `weight: bf16[cols]`"
                    : "write a tensor as `x: bf16[rows, cols]`, and a scalar as `eps: fp32`");
    }
  }
  return inputs;
}

Table<Constant> read_arguments(const Node* table) {
  Table<Constant> constants;
  if (table == nullptr) return constants;
  for (const Node& entry : members_in(*table, {"dtype", "python"}))
    constants.push_back({entry.key, read_constant(entry)});
  return constants;
}

FunctionSpec read_function(const Node& table, const std::string& source_key) {
  check_name(table.key, "a function");
  table.allow_only(concatenate(
      {{source_key, "signature", "returns",   "dims",      "constants", "none",    "init",
        "weights",  "replace",   "configs",   "types",     "requires",  "targets", "max_variants",
        "search",   "fuse",      "precision", "templates", "state",     "scratch", "classes"},
       source_key == "python" ? Strings{"at_run_time"} : Strings{},
       {"saved_inputs", "dependent_launch"},
       test_keys()}));
  FunctionSpec function{
      .name = table.key,
      .source = read_reference(table.require(source_key, R"(python = "layers.py:name")")),
      .inputs = read_inputs(table.require("signature", R"(signature = "x: bf16[rows, cols]")")),
      .constants = read_arguments(table.find("constants")),
      .init = read_constants(table.find("init"))};
  if (const Node* weights = table.find("weights")) function.weights = read_inputs(*weights);
  if (const Node* results = table.find("returns"))
    function.results = parse_arguments(results->text());
  check_results(function);
  if (const Node* none = table.find("none")) {
    for (const Text& name : none->texts())
      function.constants.push_back({name, {.value = std::monostate{}}});
  }
  if (const Node* dims = table.find("dims")) {
    for (const Node& entry : dims->entries())
      function.extents.push_back({entry.key, read_extent(entry)});
  }
  read_keys_by_kernel(table, function);
  if (const Node* fuse = table.find("fuse")) function.fuses = read_flag(*fuse);
  if (const Node* overlaps = table.find("dependent_launch"))
    function.overlaps_launches = read_flag(*overlaps);
  if (const Node* precision = table.find("precision"))
    function.allows_tf32 = read_allows_tf32(*precision, function.fuses);
  if (const Node* templates = table.find("templates")) function.templates = templates->texts();
  function.examples = read_examples(table);
  function.test = read_test_keys(table);
  if (const Node* replace = table.find("replace")) read_replacements(*replace, function);
  if (const Node* state = table.find("state")) read_state(*state, function);
  if (const Node* scratch = table.find("scratch")) read_scratch(*scratch, function);
  if (const Node* classes = table.find("classes")) read_classes(*classes, function);
  if (const Node* types = table.find("types")) function.types = read_types(*types);
  if (const Node* targets = table.find("targets"))
    function.targets = find_targets(targets->texts());
  if (const Node* requirement = table.find("requires"))
    function.requirement = expr::parse(requirement->text());
  if (const Node* limit = table.find("max_variants")) {
    constexpr int64_t highest_limit = 65536;
    if (limit->integer() < 1 || limit->integer() > highest_limit) {
      throw wrong_input(limit->location,
                        fmt::format("`max_variants` must be from 1 to {}", highest_limit));
    }
    function.most_variants = static_cast<size_t>(limit->integer());
  }
  return function;
}

}  // namespace precast::manifest
