#include "manifest/text_generation.hpp"

#include <fmt/format.h>

namespace precast::manifest {
namespace {

// The cache gets the model's type, once that is known.
constexpr std::string_view methods_text = R"toml(
[prefill]
signature = """tokens: i32[N], lengths: i32[B], positions: mut i32[B], block_table: i32[B, W],
  cache: mut bf16[pages, page_elements]"""
returns = "logits: fp32[B, vocabulary]"
dims = { N = "1..16384", B = "1..256", W = "1..65536", pages = "2..16777216" }
inputs = "precast.generation.test_inputs:for_prefill"

[decode]
signature = """tokens: i32[B], positions: mut i32[B], block_table: i32[B, W],
  cache: mut bf16[pages, page_elements]"""
returns = "logits: fp32[B, vocabulary]"
dims = { B = "1..256", W = "1..65536", pages = "2..16777216" }
inputs = "precast.generation.test_inputs:for_decode"

[sample]
signature = """logits: fp32[B, vocabulary], temperature: fp32[B], top_k: i32[B], top_p: fp32[B],
  seeds: i64[B], positions: i32[B]"""
returns = "tokens: i32[B]"
dims = { B = "1..256" }
inputs = "precast.generation.test_inputs:for_sample"
)toml";

// Puts the entry in place of the one of the same name. `dims` is changed entry by entry.
void change(Node& table, const Node& entry) {
  const auto own = std::ranges::find(table.children, entry.key.value,
                                     [](const Node& each) { return each.key.value; });
  if (own == table.children.end()) {
    table.children.push_back(entry);
  } else if (entry.key.value == "dims") {
    for (const Node& extent : entry.entries()) change(*own, extent);
  } else {
    *own = entry;
  }
}

}  // namespace

const Strings& text_model_sizes() {
  static const Strings names{"vocabulary", "page_tokens", "page_elements", "page_bytes"};
  return names;
}

Node text_methods(const Node& task, const Node* changes) {
  if (task.text().value != "text-generation") throw task.must_be(R"("text-generation")");
  Node methods = parse_document({"text-generation", std::string(methods_text)});
  for (Node& method : methods.children) {
    method.key.location = task.key.location;
    const Node* own = changes != nullptr ? changes->find(method.key.value) : nullptr;
    if (own == nullptr) continue;
    own->allow_only({"dims", "requires", "examples", "targets", "max_variants", "precision",
                     "dependent_launch", "templates", "tolerance"});
    for (const Node& entry : own->entries()) change(method, entry);
  }
  if (changes != nullptr) changes->allow_only({"prefill", "decode", "sample"});
  return methods;
}

}  // namespace precast::manifest
