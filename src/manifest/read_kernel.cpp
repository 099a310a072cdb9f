#include "manifest/read_kernel.hpp"

#include <fmt/format.h>

#include <set>
#include <span>

#include "manifest/read_cuda.hpp"
#include "manifest/read_tests.hpp"
#include "manifest/read_values.hpp"
#include "manifest/search.hpp"

namespace precast::manifest {
namespace {

struct LanguageKeys {
  Language language;
  std::string source;
  Strings others;  // that not every language takes
};

const std::vector<LanguageKeys>& language_keys() {
  static const std::vector<LanguageKeys> keys{
      {Language::triton, "triton",
       concatenate({{"grid", "sizes", "options", "skip_hooks"}, option_keys()})},
      {Language::tilelang, "tilelang", {"sm_count"}},
      {Language::cuda,
       "cuda",
       {"grid", "block", "shared", "include_dirs", "defines", "nvcc_flags"}}};
  return keys;
}

Strings with_recipe_keys(Strings keys) {
  keys = concatenate({keys, {"constants", "derived", "none", "bind", "targets", "search"}});
  for (const LanguageKeys& language : language_keys()) {
    keys.push_back(language.source);
    std::copy_if(language.others.begin(), language.others.end(), std::back_inserter(keys),
                 [&](const std::string& key) { return !contains(keys, key); });
  }
  return keys;
}

// A key that none of the table's recipes can use would be ignored in silence.
void check_keys_suit(const Node& table, std::span<const VariantSpec> recipes) {
  Strings usable;
  for (const LanguageKeys& keys : language_keys()) {
    const auto is_in_it = [&](const VariantSpec& recipe) {
      return recipe.language == keys.language;
    };
    if (std::any_of(recipes.begin(), recipes.end(), is_in_it))
      usable = concatenate({usable, keys.others});
  }
  for (const LanguageKeys& language : language_keys()) {
    for (const std::string& key : language.others) {
      const Node* node = table.find(key);
      if (node == nullptr || contains(usable, key)) continue;
      throw wrong_input(
          node->key.location,
          fmt::format("`{}` is for `{}` kernels, and this is not one", key, language.source),
          "remove it");
    }
  }
}

template <typename Value>
void remove_named(Table<Value>& table, const std::string& name) {
  std::erase_if(table, [&](const Named<Value>& entry) { return entry.name.value == name; });
}

// Replaces in place, since `derived` is evaluated in order.
template <typename Value>
void set_named(Table<Value>& table, const Text& name, Value value) {
  for (Named<Value>& entry : table) {
    if (entry.name.value == name.value) {
      entry = {name, std::move(value)};
      return;
    }
  }
  table.push_back({name, std::move(value)});
}

// Lays one table's keys over what a recipe has inherited.
class VariantReader {
 public:
  VariantReader(const Node& table, VariantSpec& recipe) : table_(table), recipe_(recipe) {}

  void read() {
    read_source();
    read_cuda_keys(table_, recipe_.cuda);
    if (const Node* count = table_.find("sm_count")) {
      if (count->integer() < 1 || count->integer() > UINT16_MAX)
        throw count->must_be("a number of multiprocessors");
      recipe_.sm_count = count->integer();
    }
    if (const Node* when = table_.find("when")) recipe_.when = read_expression(*when);
    if (const Node* targets = table_.find("targets"))
      recipe_.targets = find_targets(targets->texts());
    if (const Node* hooks = table_.find("skip_hooks")) {
      recipe_.skipped_hooks = map_to_strings(hooks->texts(), [](const Text& t) { return t.value; });
    }
    if (const Node* grid = table_.find("grid")) {
      recipe_.grid = read_expressions(*grid);
      if (recipe_.grid.size() > 3) {
        throw wrong_input(recipe_.grid[3].location, "a grid has three dimensions at most");
      }
    }
    read_arguments();
    read_options();
    if (const Node* search = table_.find("search")) {
      recipe_.search = read_search(*search);
      apply_row(recipe_.search.front(), recipe_);
    }
  }

 private:
  void read_source() {
    const Node* found = nullptr;
    for (const LanguageKeys& keys : language_keys()) {
      const Node* source = table_.find(keys.source);
      if (source == nullptr) continue;
      if (found != nullptr) {
        throw wrong_input(source->key.location,
                          fmt::format("this table already has `{}`", found->key.value),
                          "give each source a variant of its own");
      }
      found = source;
      recipe_.language = keys.language;
      recipe_.source =
          keys.language == Language::cuda ? read_cuda_reference(*source) : read_reference(*source);
    }
  }

  [[nodiscard]] const std::vector<Node>& entries_of(std::string_view key) const {
    static const std::vector<Node> nothing;
    const Node* node = table_.find(key);
    return node != nullptr ? node->entries() : nothing;
  }

  // A name has one source. A variant may change which, but one table may not give two.
  template <typename Value>
  void define(Table<Value>& table, const Text& name, Value value) {
    if (contains(defined_, name.value)) {
      throw wrong_input(name.location, fmt::format("`{}` is given twice", name.value),
                        "keep it in only one of `constants`, `derived`, `none` and `bind`");
    }
    defined_.push_back(name.value);
    if (find_named(table, name.value) == nullptr) {
      remove_named(recipe_.constants, name.value);
      remove_named(recipe_.derived, name.value);
      remove_named(recipe_.bindings, name.value);
    }
    set_named(table, name, std::move(value));
  }

  void read_arguments() {
    for (const Node& entry : entries_of("constants")) {
      define(recipe_.constants, entry.key, read_constant(entry));
    }
    if (const Node* none = table_.find("none")) {
      for (const Text& name : none->texts()) {
        define(recipe_.constants, name, Constant{.value = std::monostate{}});
      }
    }
    for (const Node& entry : entries_of("derived")) {
      define(recipe_.derived, entry.key, read_expression(entry));
    }
    for (const Node& entry : entries_of("bind")) {
      define(recipe_.bindings, entry.key, read_binding(entry));
    }
    for (const Node& entry : entries_of("sizes")) {
      set_named(recipe_.sizes, entry.key, read_expression(entry));
    }
  }

  void read_options() {
    for (const Node& entry : entries_of("options")) {
      remove_named(recipe_.options, entry.key.value);
      set_named(recipe_.literal_options, entry.key, read_constant(entry));
    }
    for (const std::string& key : option_keys()) {
      if (const Node* option = table_.find(key)) {
        remove_named(recipe_.literal_options, key);
        set_named(recipe_.options, option->key, read_expression(*option));
      }
    }
  }

  const Node& table_;
  VariantSpec& recipe_;
  Strings defined_;
};

void check_complete(const VariantSpec& recipe, const Node& table) {
  if (recipe.source.name.value.empty())
    (void)table.require("triton", R"(triton = "kernels.py:name", or `tilelang` or `cuda`)");
  if (recipe.grid.empty() && recipe.language != Language::tilelang)
    (void)table.require("grid", R"x(grid = "cdiv(n, BLOCK)")x");
  if (recipe.cuda.block.empty() && recipe.language == Language::cuda)
    (void)table.require("block", "block = 256");
}

void read_variant(const Node& table, const VariantSpec& inherited, KernelSpec& kernel,
                  std::set<std::string>& names) {
  static const Strings keys = with_recipe_keys({"name", "when"});
  table.allow_only(keys);
  VariantSpec recipe = inherited;
  const Node* name = table.find("name");
  recipe.name = name != nullptr
                    ? name->text()
                    : Text{fmt::format("variant{}", kernel.recipes.size() + 1), table.location};
  if (!names.insert(recipe.name.value).second) {
    throw wrong_input(recipe.name.location,
                      fmt::format("two variants are named `{}`", recipe.name.value));
  }
  VariantReader(table, recipe).read();
  check_complete(recipe, table);
  check_keys_suit(table, {&recipe, 1});
  kernel.recipes.push_back(std::move(recipe));
}

}  // namespace

KernelSpec read_kernel(const Node& table) {
  check_name(table.key, "a kernel");
  table.allow_only(with_recipe_keys(concatenate(
      {{"signature", "host", "types", "specialize", "requires", "variant"}, test_keys()})));
  KernelSpec kernel{
      .name = table.key, .examples = read_examples(table), .test = read_test_keys(table)};
  if (const Node* signature = table.find("signature"))
    kernel.signature = parse_signature(signature->text());
  if (const Node* host = table.find("host")) kernel.host = parse_signature(host->text());
  if (const Node* types = table.find("types")) kernel.types = read_types(*types);
  if (const Node* specialize = table.find("specialize")) kernel.axes = read_axes(*specialize);
  if (const Node* requirement = table.find("requires")) {
    kernel.requirement = expr::parse(requirement->text());
    kernel.requirement_text = requirement->text().value;
  }

  VariantSpec base{.name = {"default", table.key.location}};
  VariantReader(table, base).read();
  const Node* variants = table.find("variant");
  if (variants != nullptr && variants->kind == Node::Kind::table) {
    throw wrong_input(variants->location, "`variant` takes a list of tables",
                      fmt::format("write [[kernel.{}.variant]]", table.key.value));
  }
  kernel.declares_variants = variants != nullptr && !variants->items().empty();
  if (kernel.declares_variants) {
    std::set<std::string> names;
    for (const Node& variant : variants->items()) read_variant(variant, base, kernel, names);
  } else {
    check_complete(base, table);
    kernel.recipes.push_back(std::move(base));
  }
  check_keys_suit(table, kernel.recipes);
  const VariantSpec& first = kernel.recipes.front();
  kernel.infers_signature = table.find("signature") == nullptr &&
                            first.language == Language::tilelang && first.bindings.empty();
  if (!kernel.infers_signature)
    (void)table.require("signature", R"(signature = "x: *fp32, n: i32")");
  return kernel;
}

}  // namespace precast::manifest
