#include "record/trial.hpp"

#include <fmt/format.h>

#include "export/function/exploration.hpp"
#include "export/function/functions.hpp"
#include "program/dependencies.hpp"

namespace precast::record {
namespace {

using exporter::function::Guard;
using exporter::function::Path;
using Reach = Dimension::Reach;

constexpr size_t most_traced_calls = 6;
// A range is narrowed if it needs more code paths than this, because each takes time to compile.
constexpr size_t most_paths_for_ranges = 12;

struct Traced {
  Table::Fit fit;
  Path path;
};

// Collects the variables of a formula. Those below `next_pow2` give it few different values.
void collect_pinned(const Expr& e, bool is_rounded, std::map<std::string, Reach>& reaches) {
  if (e.op() == expr::Op::variable) {
    Reach& reach = reaches.try_emplace(e.text(), Reach::near).first->second;
    if (!is_rounded) reach = Reach::listed;
  }
  for (const Expr& operand : e.operands())
    collect_pinned(operand, is_rounded || e.op() == expr::Op::next_pow2, reaches);
}

std::string line_of(const Guard& guard) {
  if (!guard.place) return "the function";
  return fmt::format("{}:{}", fs::path(guard.place->file).filename().string(), guard.place->line);
}

// A kernel with hidden accesses may write anywhere, and then only its known writes count.
void collect_writes(const Step& step, std::set<std::string>& written, bool& is_sure) {
  const auto* launch = std::get_if<Launch>(&step);
  if (launch != nullptr && launch->kernel->has_hidden_accesses) {
    is_sure = false;
    written.insert(launch->written.begin(), launch->written.end());
    return;
  }
  for (const Access& access : accesses_of(step)) {
    if (access.is_written) written.insert(access.buffer);
  }
}

class Trial {
 public:
  Trial(Draft& draft, const Calls& calls, const Declare& declare, worker::JobRunner& runner)
      : draft_(draft), calls_(calls), declare_(declare), runner_(runner) {}

  Verdict run() {
    allow_writes_except_to("");
    Verdict verdict{trace_with_or_without_fusing()};
    if (verdict.failure && verdict.failure->status() == ExitStatus::failed &&
        traces_with_one_argument_read_only())
      verdict.failure = trace();
    verdict.is_traced = !verdict.failure;
    if (verdict.is_traced) {
      take_result_sizes();
      narrow_pinned_dimensions();
      verdict.failure = build_with_widest_ranges();
    }
    for_each_tensor(
        [&](Entry& tensor) { tensor.is_mutable = written_.contains(c_name_of(tensor.name)); });
    settle_results(draft_);
    if (verdict.failure) {
      draft_.guesses.emplace_back("no input is marked `mut`, because only a build shows writes");
      return verdict;
    }
    if (!knows_all_writes_) {
      draft_.guesses.emplace_back(
          "a kernel makes addresses of its own, and what it writes through those is not marked "
          "`mut`");
    }
    verdict.failure = build(false);
    return verdict;
  }

 private:
  template <typename Work>
  void for_each_tensor(const Work& work) {
    for (auto* entries : {&draft_.inputs, &draft_.weights}) {
      for (Entry& entry : *entries) {
        if (entry.is_tensor) work(entry);
      }
    }
  }

  void allow_writes_except_to(const std::string& argument) {
    for_each_tensor([&](Entry& tensor) {
      tensor.is_mutable = !tensor.is_on_host && split(tensor.name, '.').front() != argument;
    });
  }

  // A function may cache what it derives from an input, which is refused if that input can change.
  bool traces_with_one_argument_read_only() {
    std::set<std::string> arguments;
    for_each_tensor(
        [&](const Entry& tensor) { arguments.insert(split(tensor.name, '.').front()); });
    return std::any_of(arguments.begin(), arguments.end(), [&](const std::string& argument) {
      allow_writes_except_to(argument);
      return !trace(1);
    });
  }

  std::optional<Error> trace(size_t most_calls = most_traced_calls) try {
    traced_.clear();
    table_ = declare_(draft_);
    std::vector<std::pair<Table::Fit, expr::Values>> fits;
    std::vector<worker::Job> jobs;
    const size_t count = std::min(calls_.size(), most_calls);
    for (size_t i = 0; i < count; ++i) {
      std::optional<Table::Fit> fit = table_->fit(calls_[i * calls_.size() / count]);
      if (!fit || !fit->accepted) continue;
      jobs.push_back(fit->function_case.trace_job(*fit->accepted, {}));
      fits.emplace_back(*fit, *fit->accepted);
    }
    const std::vector<worker::Answer> answers = runner_.run(jobs);
    for (size_t i = 0; i < fits.size(); ++i) {
      const auto& [fit, values] = fits[i];
      if (const messages::Problem* problem = answers[i].problem())
        return fit.function_case.error(*problem, values);
      Path path = exporter::function::path_taken(fit.function_case, values, answers[i]);
      if (const auto& rejection = path.trace->rejection)
        return fit.function_case.error(*rejection, values);
      traced_.push_back({fit, std::move(path)});
    }
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }

  // If `fuse` changes the outcome, then it was a PyTorch computation that stopped the trace.
  std::optional<Error> trace_with_or_without_fusing() {
    std::optional<Error> without = trace();
    if (!without || without->status() == ExitStatus::machine_lacks) return without;
    draft_.fuses = true;
    std::optional<Error> with = trace();
    draft_.fuses = !with || std::string_view(with->what()) != without->what();
    if (draft_.fuses)
      draft_.guesses.emplace_back("`fuse` is set, because the function computes with PyTorch");
    return with;
  }

  // Whether the formula gives this size of this result in every call, from the inputs alone.
  [[nodiscard]] bool always_gives(const Expr& formula, size_t result, size_t axis,
                                  const std::vector<std::optional<Table::Fit>>& fits) const {
    if (formula.text().find(" if ") != std::string::npos) return false;  // a size cannot branch
    for (size_t i = 0; i < calls_.size(); ++i) {
      const auto* tensor = std::get_if<Tensor>(&calls_[i].results[result].value);
      const std::optional<Table::Fit>& fit = fits[i];
      if (tensor == nullptr || !fit) continue;
      const expr::Values& values = fit->shown;
      for (const expr::Variable& variable : expr::variables_in(formula)) {
        if (!values.contains(variable.name)) return false;
      }
      const expr::Evaluation found = expr::evaluate(formula, values);
      if (!found.fault.empty() || found.value != expr::Value(tensor->sizes[axis])) return false;
    }
    return true;
  }

  void take_result_sizes() {
    std::vector<std::optional<Table::Fit>> fits;
    for (const Call& call : calls_) fits.push_back(table_->fit(call));
    for (const auto& [fit, path] : traced_) {
      for (size_t i = 0; i < draft_.results.size(); ++i) {
        std::optional<Entry>& output = draft_.results[i].output;
        if (!output || !path.trace->result_sizes.contains(output->name)) continue;
        const Strings& sizes = path.trace->result_sizes.at(output->name);
        for (size_t axis = 0; axis < std::min(sizes.size(), output->sizes.size()); ++axis) {
          const Expr formula = fit.function_case.read(sizes[axis]);
          if (!formula.is_literal() && always_gives(formula, i, axis, fits))
            output->sizes[axis] = formula.text();
        }
      }
    }
  }

  bool narrow(Dimension& dimension, Reach reach, const std::string& reason) {
    if (dimension.reach >= reach) return false;
    dimension.reach = reach;
    dimension.reason = reason;
    return true;
  }

  void narrow_pinned_dimensions() {
    for (const Traced& traced : traced_) {
      for (const Guard& guard : traced.path.guards) {
        std::map<std::string, Reach> reaches;
        collect_pinned(guard.condition, false, reaches);
        for (Dimension& dimension : draft_.dimensions) {
          if (!reaches.contains(dimension.name)) continue;
          in_guards_.insert(dimension.name);
          if (!guard.is_pin) continue;
          narrow(dimension, reaches[dimension.name],
                 fmt::format("{} needs a variant for each value of `{}`", line_of(guard),
                             guard.condition[0].text()));
        }
      }
    }
  }

  std::optional<Error> build(bool limits_paths) try {
    const std::unique_ptr<Table> table = declare_(draft_);
    manifest::Manifest manifest = table->manifest();
    size_t& most_paths = manifest.functions.front().most_variants;
    if (limits_paths) most_paths = std::min(most_paths, most_paths_for_ranges);
    exporter::Result result;
    exporter::function::add_functions({&manifest, table->folder()}, runner_, result);
    if (!result.first_errors.empty()) return result.first_errors.begin()->second;
    for (const Program& program : result.programs) {
      for (const auto& [target, variants] : program.variants) {
        for (const Variant& variant : variants) {
          for (const Step& step : variant.steps) collect_writes(step, written_, knows_all_writes_);
        }
      }
    }
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }

  // Ranges are narrowed step by step, and first those of the dimensions that the code branches on.
  std::optional<Error> build_with_widest_ranges() {
    const std::vector<Dimension> widest = draft_.dimensions;
    const auto has_range = [&] {
      const std::vector<const Dimension*> used = draft_.used_dimensions();
      return std::any_of(used.begin(), used.end(), [&](const Dimension* dimension) {
        return dimension->reach != Reach::listed && in_guards_.contains(dimension->name);
      });
    };
    std::optional<Error> failure = build(has_range());
    for (const auto& [reach, takes_all] : {std::pair{Reach::upward, false},
                                           {Reach::near, false},
                                           {Reach::listed, false},
                                           {Reach::listed, true}}) {
      if (!failure) break;
      const std::string reason = "a wider range needs many variants, or does not build";
      bool has_changed = false;
      for (Dimension& dimension : draft_.dimensions) {
        if (takes_all || in_guards_.contains(dimension.name))
          has_changed |= narrow(dimension, reach, reason);
      }
      if (has_changed) failure = build(has_range());
    }
    if (failure) draft_.dimensions = widest;
    return failure;
  }

  Draft& draft_;
  const Calls& calls_;
  const Declare& declare_;
  worker::JobRunner& runner_;
  std::unique_ptr<Table> table_;  // which `traced_` points into
  std::vector<Traced> traced_;
  std::set<std::string> in_guards_;
  std::set<std::string> written_;
  bool knows_all_writes_ = true;
};

}  // namespace

Verdict complete_by_trial(Draft& draft, const Calls& calls, const Declare& declare,
                          worker::JobRunner& runner) {
  return Trial(draft, calls, declare, runner).run();
}

void settle_results(Draft& draft) {
  const auto is_written = [&](const std::string& name) {
    return std::any_of(draft.inputs.begin(), draft.inputs.end(),
                       [&](const Entry& input) { return input.name == name && input.is_mutable; });
  };
  for (size_t i = 0; i < draft.results.size(); ++i) {
    Result& result = draft.results[i];
    // A function's only result is what it is called for, even if that was an input in these calls.
    if (result.input.empty() || (draft.results.size() == 1 && !is_written(result.input))) continue;
    result.output.reset();
    if (is_written(result.input) && result.is_whole_input) continue;
    draft.guesses.push_back(
        fmt::format("result {} is dropped with `_`, because it was always {}`{}`", i,
                    result.is_whole_input ? "" : "a view of ", result.input));
  }
}

}  // namespace precast::record
