#include "export/hints.hpp"

#include <fmt/format.h>

#include <set>

#include "messages/hints.hpp"

namespace precast::exporter {
namespace {

using languages::ArgumentPath;
using languages::Arguments;

// Visits each argument with a doubtful hint "a multiple of 16".
template <typename List, typename Visit>
void for_each_multiple(List& arguments, const Visit& visit, ArgumentPath path = {}) {
  path.push_back(0);
  for (auto& argument : arguments) {
    for_each_multiple(argument.items, visit, path);
    if (has_doubtful_hint(argument) && argument.hint == Hint::multiple_of_16) visit(argument, path);
    ++path.back();
  }
}

std::vector<ArgumentPath> doubtful_multiples(const Arguments& arguments, bool only_pointers) {
  std::vector<ArgumentPath> paths;
  for_each_multiple(arguments, [&](const CallArgument& argument, const ArgumentPath& path) {
    if (argument.type.is_pointer || !only_pointers) paths.push_back(path);
  });
  return paths;
}

Arguments with_multiples(Arguments arguments, const std::vector<ArgumentPath>& kept) {
  for_each_multiple(arguments, [&](CallArgument& argument, const ArgumentPath& path) {
    if (!contains(kept, path)) argument.hint = Hint::none;
  });
  return arguments;
}

std::string key_of(const KernelCall& call, const std::vector<ArgumentPath>& hints) {
  return call.kernel->binary_key(call.arguments) + to_text(Json(hints));
}

Strings digests_of(const Variant& variant) {
  return map_to_strings(launches_of(variant),
                        [](const Launch* launch) { return launch->kernel->digest; });
}

}  // namespace

bool has_doubtful_hint(const CallArgument& argument) {
  return argument.kind == CallArgument::Kind::value && argument.hint != Hint::none &&
         !argument.is_hint_certain;
}

Arguments with_hints(Arguments arguments, const std::function<bool(const CallArgument&)>& is_kept) {
  for (CallArgument& argument : arguments) {
    if (has_doubtful_hint(argument) && !is_kept(argument)) argument.hint = Hint::none;
    argument.items = with_hints(std::move(argument.items), is_kept);
  }
  return arguments;
}

void HintSearch::add(const KernelCall& call, std::string activity) {
  const std::vector<ArgumentPath> hints = doubtful_multiples(call.arguments, false);
  if (hints.empty()) return;
  std::string key = key_of(call, hints);
  if (indices_.contains(key)) return;
  if (std::optional<worker::Job> job = call.kernel->useful_hints_job(call.arguments, hints)) {
    job->activity = std::move(activity);
    indices_[std::move(key)] = jobs_.size();
    jobs_.push_back(std::move(*job));
  }
}

void HintSearch::run(worker::JobRunner& runner) { answers_ = runner.run(jobs_); }

HintChoices HintSearch::choices_for(const KernelCall& call) const {
  const Arguments& arguments = call.arguments;
  const std::vector<ArgumentPath> hints = doubtful_multiples(arguments, false);
  const auto index = hints.empty() ? indices_.end() : indices_.find(key_of(call, hints));
  if (index == indices_.end() || answers_.at(index->second).problem() != nullptr) {
    const std::vector<ArgumentPath> pointers = doubtful_multiples(arguments, true);
    const bool needs_only_pointers = !pointers.empty() && pointers == hints;
    return {arguments, arguments, with_multiples(arguments, pointers), needs_only_pointers};
  }
  const auto& found = answers_[index->second].result<messages::hints::UsefulHints>();
  return {with_multiples(arguments, found.for_all_code),
          with_multiples(arguments, found.for_large_blocks),
          with_multiples(arguments, found.without_integers.value_or(std::vector<ArgumentPath>{})),
          found.without_integers.has_value(), true};
}

void HintSearch::warn_of_failures(const CompileBatch& batch, Diagnostics& warnings) const {
  if (batch.has_problem()) return;
  for (size_t i = 0; i < answers_.size(); ++i) {
    if (const messages::Problem* problem = answers_[i].problem()) {
      warnings.warn({fmt::format("{} failed, so a call must meet all of its hints: {}",
                                 jobs_[i].activity, problem->message),
                     {},
                     "its results are not affected; build again, and check with `precast doctor` "
                     "that the compiler's release is tested"});
    }
  }
}

bool includes(const Exprs& conditions, const Exprs& others) {
  if (others.size() > conditions.size()) return false;
  std::set<std::string> texts;
  for (const Expr& condition : conditions) texts.insert(condition.text());
  return std::all_of(others.begin(), others.end(),
                     [&](const Expr& other) { return texts.contains(other.text()); });
}

void append_fallback(Variant fallback, std::vector<Variant>& variants) {
  fallback.is_behind_hints = true;
  if (!variants.empty() && digests_of(variants.back()) == digests_of(fallback) &&
      includes(variants.back().guard, fallback.guard)) {
    fallback.name = variants.back().name;
    fallback.is_behind_hints = variants.back().is_behind_hints;
    variants.pop_back();
  }
  variants.push_back(std::move(fallback));
}

}  // namespace precast::exporter
