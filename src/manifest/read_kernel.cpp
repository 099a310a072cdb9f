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

Strings with_variant_keys(Strings keys, const Languages& languages) {
  keys = concatenate({keys, {"constants", "derived", "none", "bind", "targets", "search"}});
  for (const LanguageSyntax* language : languages) {
    keys.push_back(language->name);
    std::copy_if(language->keys.begin(), language->keys.end(), std::back_inserter(keys),
                 [&](const std::string& key) { return !contains(keys, key); });
  }
  return keys;
}

// Reports a key that none of the table's variants can use, which would otherwise be silently
// ignored.
void check_keys_are_usable(const Node& table, std::span<const VariantSpec> variants,
                           const Languages& languages) {
  for (const LanguageSyntax* language : languages) {
    for (const std::string& key : language->keys) {
      const Node* node = table.find(key);
      const auto uses_it = [&](const VariantSpec& each) {
        return contains(each.language->keys, key);
      };
      if (node == nullptr || std::any_of(variants.begin(), variants.end(), uses_it)) continue;
      throw wrong_input(
          node->key.location,
          fmt::format("`{}` is for `{}` kernels, and this is not one", key, language->name),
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

// Reads one table's keys into a variant. They override the values that it has inherited.
class VariantReader {
 public:
  VariantReader(const Node& table, VariantSpec& spec, const Languages& languages)
      : table_(table), spec_(spec), languages_(languages) {}

  void read() {
    read_source();
    read_cuda_keys(table_, spec_.cuda);
    if (const Node* count = table_.find("sm_count")) {
      if (count->integer() < 1 || count->integer() > UINT16_MAX)
        throw count->must_be("a number of multiprocessors");
      spec_.sm_count = count->integer();
    }
    if (const Node* when = table_.find("when")) spec_.when = read_expression(*when);
    if (const Node* targets = table_.find("targets"))
      spec_.targets = find_targets(targets->texts());
    if (const Node* hooks = table_.find("skip_hooks")) {
      spec_.skipped_hooks = map_to_strings(hooks->texts(), [](const Text& t) { return t.value; });
    }
    if (const Node* names = table_.find("at_run_time")) spec_.at_run_time = names->texts();
    if (const Node* grid = table_.find("grid")) {
      spec_.grid = read_expressions(*grid);
      if (spec_.grid.size() > 3) {
        throw wrong_input(spec_.grid[3].location, "a grid has three dimensions at most");
      }
    }
    read_arguments();
    read_options();
    if (const Node* search = table_.find("search")) {
      spec_.search = read_search(*search);
      apply_row(spec_.search.front(), spec_);
    }
  }

 private:
  void read_source() {
    const Node* found = nullptr;
    for (const LanguageSyntax* language : languages_) {
      const Node* source = table_.find(language->name);
      if (source == nullptr) continue;
      if (found != nullptr) {
        throw wrong_input(source->key.location,
                          fmt::format("this table already has `{}`", found->key.value),
                          "give each source a variant of its own");
      }
      if (language->is_function) {
        throw wrong_input(source->key.location,
                          fmt::format("a `{}` kernel cannot be a variant", language->name),
                          "give it a `[kernel]` table of its own, or choose between kernels in a "
                          "`[function]`");
      }
      found = source;
      spec_.language = language;
      spec_.source = language->is_python ? read_reference(*source) : read_cuda_reference(*source);
    }
  }

  [[nodiscard]] const std::vector<Node>& entries_of(std::string_view key) const {
    static const std::vector<Node> nothing;
    const Node* node = table_.find(key);
    return node != nullptr ? node->entries() : nothing;
  }

  // A name gets its value from only one of `constants`, `derived`, `none` and `bind`. A variant may
  // override an inherited definition, but one table may not define a name twice.
  template <typename Value>
  void define(Table<Value>& table, const Text& name, Value value) {
    if (contains(defined_, name.value)) {
      throw wrong_input(name.location, fmt::format("`{}` is given twice", name.value),
                        "keep it in only one of `constants`, `derived`, `none` and `bind`");
    }
    defined_.push_back(name.value);
    if (find_named(table, name.value) == nullptr) {
      remove_named(spec_.constants, name.value);
      remove_named(spec_.derived, name.value);
      remove_named(spec_.bindings, name.value);
    }
    set_named(table, name, std::move(value));
  }

  void read_arguments() {
    for (const Node& entry : entries_of("constants")) {
      define(spec_.constants, entry.key, read_constant(entry));
    }
    if (const Node* none = table_.find("none")) {
      for (const Text& name : none->texts()) {
        define(spec_.constants, name, Constant{.value = std::monostate{}});
      }
    }
    for (const Node& entry : entries_of("derived")) {
      define(spec_.derived, entry.key, read_expression(entry));
    }
    for (const Node& entry : entries_of("bind")) {
      define(spec_.bindings, entry.key, read_binding(entry));
    }
    for (const Node& entry : entries_of("sizes")) {
      set_named(spec_.sizes, entry.key, read_expression(entry));
    }
  }

  void read_options() {
    for (const Node& entry : entries_of("options")) {
      remove_named(spec_.options, entry.key.value);
      set_named(spec_.literal_options, entry.key, read_constant(entry));
    }
    for (const std::string& key : option_keys()) {
      if (const Node* option = table_.find(key)) {
        remove_named(spec_.literal_options, key);
        set_named(spec_.options, option->key, read_expression(*option));
      }
    }
  }

  const Node& table_;
  VariantSpec& spec_;
  const Languages& languages_;
  Strings defined_;
};

void check_complete(const VariantSpec& spec, const Node& table, const Languages& languages) {
  if (spec.language == nullptr) {
    const Strings others = map_to_strings(std::span(languages).subspan(1),
                                          [](const auto* each) { return "`" + each->name + "`"; });
    const std::string& first = languages.front()->name;
    (void)table.require(
        first, fmt::format(R"({} = "kernels.py:name", or {})", first, join(others, " or ")));
    return;
  }
  const Strings& required = spec.language->required_keys;
  if (spec.grid.empty() && contains(required, "grid"))
    (void)table.require("grid", R"x(grid = "cdiv(n, BLOCK)")x");
  if (spec.cuda.block.empty() && contains(required, "block"))
    (void)table.require("block", "block = 256");
}

void read_variant(const Node& table, const VariantSpec& inherited, KernelSpec& kernel,
                  std::set<std::string>& names, const Languages& languages) {
  VariantSpec spec = inherited;
  const Node* name = table.find("name");
  spec.name = name != nullptr
                  ? name->text()
                  : Text{fmt::format("variant{}", kernel.variants.size() + 1), table.location};
  if (!names.insert(spec.name.value).second) {
    throw wrong_input(spec.name.location,
                      fmt::format("two variants are named `{}`", spec.name.value));
  }
  VariantReader(table, spec, languages).read();
  check_complete(spec, table, languages);
  check_keys_are_usable(table, {&spec, 1}, languages);
  kernel.variants.push_back(std::move(spec));
}

}  // namespace

KernelSpec read_kernel(const Node& table, const Languages& languages) {
  check_name(table.key, "a kernel");
  table.allow_only(with_variant_keys(
      concatenate(
          {{"signature", "host", "types", "specialize", "requires", "variant"}, test_keys()}),
      languages));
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
  VariantReader(table, base, languages).read();
  const Node* variants = table.find("variant");
  if (variants != nullptr && variants->kind == Node::Kind::table) {
    throw wrong_input(variants->location, "`variant` takes a list of tables",
                      fmt::format("write [[kernel.{}.variant]]", table.key.value));
  }
  kernel.declares_variants = variants != nullptr && !variants->items().empty();
  if (kernel.declares_variants) {
    std::set<std::string> names;
    const Strings keys = with_variant_keys({"name", "when"}, languages);
    for (const Node& variant : variants->items()) {
      variant.allow_only(keys);
      read_variant(variant, base, kernel, names, languages);
    }
  } else {
    check_complete(base, table, languages);
    kernel.variants.push_back(std::move(base));
  }
  check_keys_are_usable(table, kernel.variants, languages);
  const VariantSpec& first = kernel.variants.front();
  kernel.infers_signature = table.find("signature") == nullptr &&
                            first.language->infers_signature && first.bindings.empty();
  if (!kernel.infers_signature)
    (void)table.require("signature", R"(signature = "x: *fp32, n: i32")");
  return kernel;
}

}  // namespace precast::manifest
