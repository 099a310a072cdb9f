#include "record/examples.hpp"

namespace precast::record {
namespace {

double element_count(const Call& call) {
  double total = 0;
  for (const NamedValue& argument : call.arguments) {
    const auto* tensor = std::get_if<Tensor>(&argument.value);
    if (tensor == nullptr) continue;
    double count = 1;
    for (const int64_t size : tensor->sizes) count *= static_cast<double>(size);
    total += count;
  }
  return total;
}

bool has_indices(const Call& call) {
  return std::any_of(call.arguments.begin(), call.arguments.end(), [](const NamedValue& argument) {
    const auto* tensor = std::get_if<Tensor>(&argument.value);
    return tensor != nullptr && may_hold_indices(*tensor);
  });
}

// A list's content and a scalar are in the call itself, so they need not have been saved.
bool has_integers_that_are_no_sizes(const Table& table, const Call& call) {
  std::set<std::string> sizes;
  for (const manifest::ArgumentSpec* argument : table.spec().c_arguments()) {
    for (const expr::Syntax& size : argument->sizes) {
      for (const std::string& name : expr::names_in(size)) sizes.insert(name);
    }
  }
  const std::map<std::string, Value> values = values_by_c_name(call);
  return std::any_of(values.begin(), values.end(), [&](const auto& named) {
    const auto& [name, value] = named;
    const bool has_integers =
        std::holds_alternative<Integers>(value) || constant_in<int64_t>(value) != nullptr;
    return has_integers && table.spec().find_input(name) != nullptr && !sizes.contains(name);
  });
}

}  // namespace

bool needs_recorded_inputs(const Table& table, const Calls& calls) {
  return std::any_of(calls.begin(), calls.end(), has_indices) ||
         has_integers_that_are_no_sizes(table, calls.front());
}

void choose_examples(Draft& draft, const Table& table, const Calls& calls,
                     const std::string& saved_path) {
  struct Candidate {
    double elements;
    bool is_saved;
    std::string example;
  };
  std::vector<Candidate> candidates;
  for (const Call& call : calls) {
    const std::optional<Table::Fit> fit = table.fit(call);
    if (fit && fit->accepted)
      candidates.push_back({element_count(call), call.is_saved, fit->example()});
  }
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const Candidate& a, const Candidate& b) { return a.elements < b.elements; });
  const bool has_saved =
      std::any_of(candidates.begin(), candidates.end(), std::mem_fn(&Candidate::is_saved));
  const bool uses_calls = has_saved || (!std::any_of(calls.begin(), calls.end(), has_indices) &&
                                        needs_recorded_inputs(table, calls));
  if (uses_calls && !candidates.empty() && !table.spec().test.inputs)
    draft.saved_inputs = saved_path;

  // Each example may add a level to compile, so there are few: the least, the median and the most.
  const size_t count = candidates.size();
  for (size_t i = 0; i < count; ++i) {
    const Candidate& candidate = candidates[i];
    const bool is_chosen =
        has_saved ? candidate.is_saved : i == 0 || i == count / 2 || i == count - 1;
    const bool is_of_use = candidate.example != "{}" || !draft.saved_inputs.empty();
    if (is_chosen && is_of_use && !contains(draft.examples, candidate.example))
      draft.examples.push_back(candidate.example);
  }
}

}  // namespace precast::record
