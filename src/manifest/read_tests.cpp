#include "manifest/read_tests.hpp"

#include "manifest/read_values.hpp"

namespace precast::manifest {

const Strings& test_keys() {
  static const Strings keys{"examples", "inputs", "reference", "tolerance", "bytes", "flops"};
  return keys;
}

std::vector<Example> read_examples(const Node& table) {
  std::vector<Example> examples;
  const Node* list = table.find("examples");
  if (list == nullptr) return examples;
  for (const Node& item : list->items()) {
    Example& example = examples.emplace_back(Example{item.location, {}});
    for (const Node& entry : item.entries()) {
      if (entry.kind != Node::Kind::value || entry.is_string()) throw entry.must_be("a number");
      example.values.push_back({entry.key, entry.value});
    }
  }
  return examples;
}

TestSpec read_test_keys(const Node& table) {
  TestSpec test;
  if (const Node* inputs = table.find("inputs")) test.inputs = read_reference(*inputs);
  if (const Node* saved = table.find("saved_inputs")) {
    if (test.inputs) {
      throw wrong_input(saved->key.location, "`inputs` and `saved_inputs` are both given",
                        "remove one of them");
    }
    test.saved_inputs = saved->text();
  }
  if (const Node* reference = table.find("reference")) test.reference = read_reference(*reference);
  if (const Node* tolerance = table.find("tolerance")) test.tolerance = read_amount(*tolerance);
  if (const Node* bytes = table.find("bytes")) test.bytes = read_expression(*bytes);
  if (const Node* flops = table.find("flops")) test.flops = read_expression(*flops);
  return test;
}

}  // namespace precast::manifest
