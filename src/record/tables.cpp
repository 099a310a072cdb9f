#include "record/tables.hpp"

#include <fmt/format.h>

#include "manifest/read_function.hpp"
#include "record/examples.hpp"
#include "record/inference.hpp"
#include "record/merge.hpp"
#include "record/trial.hpp"

namespace precast::record {
namespace {

using manifest::Node;

constexpr size_t most_new_tables = 8;

// "./kernels.py:scale" and "kernels.py:scale" name one function.
std::string normal_reference(const std::string& text) {
  const size_t colon = std::min(text.rfind(':'), text.size());
  return fs::path(text.substr(0, colon)).lexically_normal().string() + text.substr(colon);
}

std::string usual_name(const std::string& python) {
  std::string name = python.substr(python.rfind(':') + 1);
  for (const std::string_view suffix : {".forward", ".apply"}) {
    if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
  }
  std::replace_if(name.begin(), name.end(), std::not_fn(is_identifier_character), '_');
  name.erase(0, name.find_first_not_of('_'));
  return is_identifier(name) ? name : "function" + name;
}

void check_keys_without_signature(Node table) {
  std::erase_if(table.children, [](const Node& entry) {
    return contains(Strings{"returns", "classes", "replace", "state"}, entry.key.value);
  });
  table.children.push_back(
      {.kind = Node::Kind::value, .key = {"signature", {}}, .value = std::string()});
  manifest::read_function(table);
}

// Two inputs that were one tensor are two pointers in C, and the build assumes no overlap.
Strings guesses_about_overlaps(const Draft& draft, const Calls& calls) {
  std::set<std::string> guesses;
  for (const Call& call : calls) {
    std::map<std::pair<size_t, int64_t>, std::string> first_at;
    for (const NamedValue& argument : call.arguments) {
      const auto* tensor = std::get_if<Tensor>(&argument.value);
      if (tensor == nullptr) continue;
      const auto [first, is_new] =
          first_at.try_emplace({tensor->storage, tensor->offset}, argument.name);
      const Strings pair{first->second, argument.name};
      if (!is_new && std::any_of(draft.inputs.begin(), draft.inputs.end(), [&](const Entry& input) {
            return input.is_mutable && contains(pair, input.name);
          })) {
        guesses.insert(fmt::format(
            "`{}` and `{}` were the same memory in a call, and are taken to be separate tensors",
            pair[0], pair[1]));
      }
    }
  }
  return {guesses.begin(), guesses.end()};
}

Strings guesses_about_operators(const Table& table, const Calls& calls) {
  std::set<std::string> names;
  for (const Call& call : calls) names.insert(call.operators.begin(), call.operators.end());
  for (const auto& mapped : table.manifest().operators)
    names.erase(split(mapped->qualified_name.value, '.').front());
  return map_to_strings(names, [](const std::string& name) {
    return fmt::format(
        "`{}` is a compiled operator, and only you can say what runs in its place; add an "
        "[operator] table with `python`, `kernel` or `callback`",
        name);
  });
}

}  // namespace

struct Tables::Drafted {
  TableReport report;
  TomlText text;  // the whole manifest, with this table
  Verdict verdict;
};

Strings Tables::tables_of(const std::string& python) const {
  Strings names;
  const Node* functions = text_.find({"function"});
  if (functions == nullptr) return names;
  for (const Node& table : functions->entries()) {
    const Node* source = table.find("python");
    if (source != nullptr && normal_reference(source->text().value) == python)
      names.push_back(table.key.value);
  }
  return names;
}

SavedCalls Tables::saved_for(const std::string& name, const std::string& python) const {
  std::optional<SavedCalls> saved = read_saved_calls(folder_ / saved_calls_path(name));
  return saved && saved->python == python ? *saved : SavedCalls{0, python, {}};
}

std::unique_ptr<Table> Tables::read_table(const TomlText& text, const std::string& name) const {
  return std::make_unique<Table>(settings_, manifest::read_function(*text.find({"function", name})),
                                 folder_);
}

void Tables::check(const std::string& python) const {
  for (const std::string& name : tables_of(python)) {
    (void)saved_for(name, python);
    const Node& table = *text_.find({"function", name});
    if (table.find("signature") != nullptr) {
      (void)read_table(text_, name);
    } else {
      check_keys_without_signature(table);
    }
  }
}

// The folder of a table that the user has renamed may still be in use, so its name is not free.
std::string Tables::free_name(const std::string& python, const Call& call) const {
  const auto is_free = [&](const std::string& name) {
    return text_.find({"function", name}) == nullptr && text_.find({"kernel", name}) == nullptr &&
           text_.find({"operator", name}) == nullptr &&
           text_.text().find(saved_calls_path(name).string()) == std::string::npos;
  };
  std::string usual = usual_name(python);
  if (is_free(usual)) return usual;
  const auto first = std::find_if(call.arguments.begin(), call.arguments.end(), [](auto& argument) {
    return argument.role == Role::passed && std::holds_alternative<Tensor>(argument.value);
  });
  const Node* signature = text_.find({"function", usual, "signature"});
  if (first != call.arguments.end() && signature != nullptr) {
    const std::string& type = std::get<Tensor>(first->value).type;
    const std::string typed = usual + "_" + type;
    if (signature->text().value.find(type + "[") == std::string::npos && is_free(typed))
      return typed;
  }
  size_t number = 2;
  while (!is_free(fmt::format("{}_{}", usual, number))) ++number;
  return fmt::format("{}_{}", usual, number);
}

Tables::Drafted Tables::draft_table(const std::string& name, SavedCalls saved,
                                    worker::JobRunner& runner) const {
  limit_saved_content(saved.calls);
  const Calls& calls = saved.calls;
  const KeyPath path{"function", name};
  Drafted drafted{{name, text_.find(path) == nullptr, calls.size()}, text_, {}};
  Strings kept;
  std::string written;
  const auto merged = [&](const Draft& draft) {
    drafted.text = text_;
    written = draft.text();
    kept = merge_table(drafted.text, path, saved.written, written);
    return read_table(drafted.text, name);
  };
  const Declare declare = [&](Draft draft) {
    choose_examples(draft, *merged(draft), calls, saved_calls_path(name));
    return merged(draft);
  };

  Draft draft = infer_table(saved.python, calls);
  (void)declare(draft);  // so that a clash with the user's keys shows before anything is built
  drafted.verdict = complete_by_trial(draft, calls, declare, runner);
  const std::unique_ptr<Table> table = declare(draft);

  Strings& guesses = drafted.report.guesses =
      concatenate({guesses_about_sizes(draft), draft.guesses, guesses_about_overlaps(draft, calls),
                   guesses_about_operators(*table, calls)});
  const manifest::TestSpec& test = table->spec().test;
  if (needs_recorded_inputs(*table, calls) && !test.inputs && !test.saved_inputs) {
    guesses.emplace_back(
        "no inputs are saved, so a test fills the integer tensors with random numbers, which may "
        "not be valid indices");
  }
  std::erase(kept, "python");
  if (!kept.empty()) guesses.push_back(fmt::format("your `{}` is kept", join(kept, "`, `")));
  drafted.report.builds = !drafted.verdict.failure;
  saved.written = written;
  drafted.report.saved = std::move(saved);
  return drafted;
}

void Tables::commit(Drafted drafted) {
  text_ = std::move(drafted.text);
  const TableReport& report = reports_.emplace_back(std::move(drafted.report));
  if (const std::optional<Error>& failure = drafted.verdict.failure) {
    Diagnostic warning = failure->diagnostics().front();
    warning.message = fmt::format("`{}` does not build yet: {}", report.name, warning.message);
    warning.is_warning = true;
    // The manifest of the trial was not the one that is written.
    if (warning.location.file && warning.location.file->name == text_.root().key.value)
      warning.location = text_.find({"function", report.name})->key.location;
    warnings_.push_back(std::move(warning));
  }
  if (report.saved) warn_of_refused_calls(*read_table(text_, report.name), report.saved->calls);
}

void Tables::warn_of_refused_calls(const Table& table, const Calls& calls) {
  size_t count = 0;
  std::string example;
  for (const Call& call : calls) {
    const std::optional<Table::Fit> fit = table.fit(call);
    if (fit && fit->accepted) continue;
    ++count;
    if (!fit) continue;
    example =
        join(map_to_strings(fit->shown,
                            [](const auto& v) { return v.first + "=" + toml_value(v.second); }),
             ", ");
  }
  if (count == 0) return;
  warnings_.push_back({fmt::format("`{}` does not accept {} of its {}{}", table.spec().name.value,
                                   count, count_of(calls.size(), "recorded call"),
                                   example.empty() ? "" : ", such as the one with " + example),
                       table.spec().name.location,
                       "your own `dims`, `requires` and `constants` are kept; change them to serve "
                       "those calls",
                       "", true});
}

// Returns false if the table is the user's.
bool Tables::update_recorded(const std::string& name, const std::string& python, Calls& calls,
                             worker::JobRunner& runner) {
  SavedCalls saved = saved_for(name, python);
  if (const Node* signature = text_.find({"function", name, "signature"})) {
    const Node before = manifest::parse_document({saved_calls_path(name), saved.written});
    const Node* written = before.find("signature");
    if (written == nullptr || !are_equal(*signature, *written)) return false;
  } else {
    saved.written.clear();
  }
  Group group(saved.splits_floats);
  for (const Call& call : saved.calls) group.add(call);
  Calls others;
  for (const Call& call : calls) {
    if (!group.add(call)) others.push_back(call);
  }
  if (others.size() == calls.size()) return true;
  saved.calls = group.calls();
  try {
    commit(draft_table(name, std::move(saved), runner));
  } catch (const Error&) {
    // The user's keys do not suit the new signature, so the table stays as it is.
    if (text_.find({"function", name, "signature"}) == nullptr) throw;
    return false;
  }
  calls = std::move(others);
  return true;
}

void Tables::add_examples(const std::string& name, const std::string& python, Calls& calls) {
  const std::unique_ptr<Table> table = read_table(text_, name);
  const auto others = std::stable_partition(calls.begin(), calls.end(),
                                            [&](const Call& call) { return table->fit(call); });
  if (others == calls.begin()) return;
  SavedCalls saved = saved_for(name, python);
  const Calls taken(calls.begin(), others);
  calls.erase(calls.begin(), others);
  for (const Call& call : taken) {
    const bool is_kept = std::any_of(saved.calls.begin(), saved.calls.end(), [&](const Call& old) {
      return is_same_call(old, call) && (old.is_saved || !call.is_saved);
    });
    if (!is_kept) saved.calls.push_back(call);
  }
  limit_saved_content(saved.calls);

  Draft added{python};
  choose_examples(added, *table, saved.calls, saved_calls_path(name));
  Strings guesses{"its `signature` is yours, so it only gets examples"};
  std::string keys;
  if (!added.saved_inputs.empty()) keys = "saved_inputs = " + toml_value(added.saved_inputs) + "\n";
  if (!keys.empty() && !table->spec().examples.empty() && !table->spec().test.saved_inputs) {
    guesses.push_back(fmt::format(
        "your own examples have no saved inputs; to test only the recorded calls, add {}",
        trim(std::exchange(keys, ""))));
  }
  if (!added.examples.empty()) keys += "examples = [" + join(added.examples, ", ") + "]\n";
  merge_table(text_, {"function", name}, "", keys);
  warn_of_refused_calls(*read_table(text_, name), taken);
  reports_.push_back({.name = name, .call_count = taken.size(), .guesses = guesses});
  if (!added.saved_inputs.empty()) reports_.back().saved = std::move(saved);
}

void Tables::add_table(const std::string& python, const Group& group, worker::JobRunner& runner) {
  const auto drafted = [&](const Group& calls) {
    return draft_table(free_name(python, calls.calls().front()),
                       {0, python, calls.calls(), "", calls.splits_floats()}, runner);
  };
  Drafted whole = drafted(group);
  // A float that reaches a constexpr cannot be a scalar, and then each value needs a table.
  const std::vector<Group> parts = group_calls(group.calls(), true);
  if (!whole.verdict.is_traced && parts.size() > 1 && parts.size() <= most_new_tables) {
    if (Drafted first = drafted(parts.front()); first.verdict.is_traced) {
      commit(std::move(first));
      for (size_t i = 1; i < parts.size(); ++i) commit(drafted(parts[i]));
      return;
    }
  }
  commit(std::move(whole));
}

void Tables::add_calls(const std::string& python, Calls calls, worker::JobRunner& runner) {
  for (const std::string& name : tables_of(python)) {
    if (!update_recorded(name, python, calls, runner)) add_examples(name, python, calls);
  }
  const std::vector<Group> groups = group_calls(calls, false);
  for (size_t i = 0; i < std::min(groups.size(), most_new_tables); ++i)
    add_table(python, groups[i], runner);
  if (groups.size() <= most_new_tables) return;
  warnings_.push_back(
      {.message = fmt::format("the calls of {} need {} tables, and only {} were added", python,
                              groups.size(), most_new_tables),
       .hint = "each choice of types, ranks and strings is a table; record again to add the next",
       .is_warning = true});
}

}  // namespace precast::record
