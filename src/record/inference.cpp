#include "record/inference.hpp"

#include <fmt/format.h>

#include <numeric>

#include "base/match.hpp"
#include "program/program.hpp"
#include "record/toml_text.hpp"

namespace precast::record {
namespace {

// One argument or result, in each of the calls.
struct Column {
  std::string name;
  Role role = Role::passed;
  std::vector<Value> values{};

  // Returns a value that is not None, if there is one.
  [[nodiscard]] const Value& typical() const {
    const auto found = std::find_if_not(values.begin(), values.end(), is_none);
    return found != values.end() ? *found : values.front();
  }
  [[nodiscard]] bool varies() const {
    return std::adjacent_find(values.begin(), values.end(), std::not_equal_to{}) != values.end();
  }
  template <typename Test>
  [[nodiscard]] bool has_tensor(const Test& test) const {
    return std::any_of(values.begin(), values.end(), [&](const Value& value) {
      return std::holds_alternative<Tensor>(value) && test(std::get<Tensor>(value));
    });
  }
  template <typename Number>
  [[nodiscard]] Series of_tensors(const Number& number_of) const {
    Series series;
    for (const Value& value : values) {
      const auto* tensor = std::get_if<Tensor>(&value);
      series.push_back(tensor != nullptr ? number_of(*tensor) : std::optional<int64_t>{});
    }
    return series;
  }
  [[nodiscard]] Series sizes(size_t axis) const {
    return of_tensors([&](const Tensor& tensor) { return tensor.sizes.at(axis); });
  }
  [[nodiscard]] size_t rank() const {
    const auto* tensor = std::get_if<Tensor>(&typical());
    return tensor != nullptr ? tensor->sizes.size() : 0;
  }
};

std::vector<Column> columns_of(const Calls& calls, std::vector<NamedValue> Call::* list) {
  std::vector<Column> columns;
  for (const NamedValue& named : calls.front().*list) columns.push_back({named.name, named.role});
  for (const Call& call : calls) {
    for (size_t i = 0; i < columns.size(); ++i) {
      const NamedValue& named = (call.*list).at(i);
      columns[i].values.push_back(named.value);
      if (named.role == Role::passed) columns[i].role = Role::passed;
    }
  }
  return columns;
}

std::string quoted_list(const Strings& names) { return "`" + join(names, "`, `") + "`"; }

// The stride of an axis of one element says nothing, so it counts only if there is no other.
Series strides_of(const Column& column, size_t axis) {
  Series known = column.of_tensors([&](const Tensor& tensor) {
    const bool matters = tensor.sizes[axis] > 1 && !contains(tensor.sizes, 0);
    return matters ? std::optional(tensor.strides.at(axis)) : std::nullopt;
  });
  if (!values_in(known).empty()) return known;
  return column.of_tensors([&](const Tensor& tensor) { return tensor.strides.at(axis); });
}

// Returns the axes from the innermost.
std::vector<size_t> order_of_axes(const Column& column) {
  const auto key = [&](size_t axis) {
    return std::tuple(*values_in(strides_of(column, axis)).rbegin(),
                      *values_in(column.sizes(axis)).rbegin(), column.rank() - axis);
  };
  std::vector<size_t> order(column.rank());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) { return key(a) < key(b); });
  return order;
}

bool is_dense_in_order(const Tensor& tensor, const std::vector<size_t>& order) {
  Tensor permuted = tensor;
  for (size_t i = 0; i < order.size(); ++i) {
    permuted.sizes[order.size() - 1 - i] = tensor.sizes[order[i]];
    permuted.strides[order.size() - 1 - i] = tensor.strides[order[i]];
  }
  return is_dense(permuted);
}

bool fits_32_bits(const std::set<int64_t>& values) {
  constexpr int64_t limit = int64_t{1} << 30;
  return values.empty() || (*values.begin() >= -limit && *values.rbegin() <= limit);
}

class Inference {
 public:
  Inference(const std::string& python, const Calls& calls)
      : calls_(calls), arguments_(columns_of(calls, &Call::arguments)), draft_{python} {}

  Draft infer() {
    for (const Column& column : arguments_) formulas_.fresh_name(c_name_of(column.name));
    for (const Expr& fact : device_facts()) formulas_.fresh_name(fact.text());
    for (const Column& column : arguments_) {
      if (column.role != Role::default_) add_argument(column);
    }
    add_sizes();
    // The sizes of results are no guesses, because the build checks them.
    draft_.guesses = concatenate({formulas_.guesses(), draft_.guesses});
    add_requirement();
    add_results();
    drop_unused_classes();
    draft_.dimensions = formulas_.dimensions();
    if (!fixed_numbers_.empty()) {
      draft_.guesses.push_back(fmt::format("these never changed, so they are constants: {}",
                                           quoted_list(fixed_numbers_)));
    }
    return std::move(draft_);
  }

 private:
  struct Declared {
    Column column;
    size_t index;  // in the draft's inputs or weights
  };

  Entry& entry_of(const Declared& tensor) {
    return (tensor.column.role == Role::weight ? draft_.weights : draft_.inputs)[tensor.index];
  }

  void add_argument(const Column& column) {
    if (!is_identifier(c_name_of(column.name))) {
      throw wrong_input({}, fmt::format("`{}` cannot be a name in C", column.name),
                        "wrap the function in one whose parameters have ASCII names");
    }
    match(
        column.typical(),
        [&](const messages::ConstantArgument& argument) { add_plain(column, argument.constant); },
        [&](const Tensor& tensor) { add_tensor(column, tensor); },
        [&](const Integers& list) { add_integers(column, list); },
        [&](const Container& container) { add_container(column, container); },
        [&](const Unsupported& value) { leave_out(column, value.python_type); });
  }

  void leave_out(const Column& column, const std::string& what) {
    draft_.guesses.push_back(
        fmt::format("`{}` is left out, because a manifest cannot hold this {}", column.name, what));
  }

  void add_constant(const Column& column, const messages::Constant& constant) {
    if (is_none(column.typical()) && column.role != Role::init)
      return draft_.none.push_back(column.name);
    const std::optional<std::string> text = constant_as_toml(constant);
    if (!text) return leave_out(column, "constant");
    (column.role == Role::init ? draft_.init : draft_.constants).emplace_back(column.name, *text);
    if (column.role != Role::init && number_in(column.typical()))
      fixed_numbers_.push_back(column.name);
  }

  void add_plain(const Column& column, const messages::Constant& constant) {
    if (!column.varies()) return add_constant(column, constant);
    Entry& entry = draft_.inputs.emplace_back(Entry{column.name, "i1", false});
    if (std::holds_alternative<messages::Float>(constant)) entry.type = "fp32";
    if (!std::holds_alternative<int64_t>(constant)) return;
    const Series series = integers_of(column);
    entry.type = fits_32_bits(values_in(series)) ? "i32" : "i64";
    formulas_.add_scalar(c_name_of(column.name), series);
  }

  static Series integers_of(const Column& column) {
    Series series;
    for (const Value& value : column.values) series.emplace_back(*constant_in<int64_t>(value));
    return series;
  }

  void add_tensor(const Column& column, const Tensor& typical) {
    if (column.role == Role::init) return leave_out(column, "tensor in `init`");
    const DataType* type = find_data_type(typical.type);
    const bool is_on_host = typical.is_on_host && column.rank() == 1 && type != nullptr &&
                            type->kind != DataType::Kind::floating && column.role != Role::weight;
    if (typical.is_on_host && !is_on_host) {
      draft_.guesses.push_back(
          fmt::format("`{}` was on the CPU, and is taken to be on the GPU", column.name));
    }
    std::vector<Entry>& entries = column.role == Role::weight ? draft_.weights : draft_.inputs;
    tensors_.push_back({column, entries.size()});
    entries.push_back({
        .name = column.name,
        .type = typical.type,
        .is_optional = std::any_of(column.values.begin(), column.values.end(), is_none),
        .is_unaligned =
            !is_on_host && column.has_tensor([](const Tensor& each) { return !each.is_aligned; }),
        .is_on_host = is_on_host,
    });
  }

  // Returns nothing if the list's length varies.
  static std::optional<std::vector<Column>> items_of(const Column& column, size_t length) {
    std::vector<Column> items;
    for (size_t i = 0; i < length; ++i) items.push_back({fmt::format("{}.{}", column.name, i)});
    for (const Value& value : column.values) {
      const std::vector<int64_t>& integers = std::get<Integers>(value).integers;
      if (integers.size() != length) return std::nullopt;
      for (size_t i = 0; i < length; ++i)
        items[i].values.emplace_back(messages::ConstantArgument{integers[i]});
    }
    return items;
  }

  [[nodiscard]] bool is_fixed_or_a_size(const Column& item) const {
    const Series series = integers_of(item);
    for (const Column& tensor : arguments_) {
      for (size_t axis = 0; axis < tensor.rank(); ++axis) {
        if (tensor.sizes(axis) == series) return true;
      }
    }
    return !item.varies();
  }

  // A list is an array on the host if it holds data, and has members if it holds a shape.
  void add_integers(const Column& column, const Integers& typical) {
    const size_t length = typical.integers.size();
    if (!column.varies()) {
      if (!typical.is_tuple && column.role != Role::init)
        draft_.classes.emplace_back(column.name, R"("list")");
      return add_constant(column,
                          messages::Tuple{{typical.integers.begin(), typical.integers.end()}});
    }
    const std::optional<std::vector<Column>> items = items_of(column, length);
    const auto is_of_a_shape = [&](const Column& item) { return is_fixed_or_a_size(item); };
    if (items && (typical.is_tuple || std::all_of(items->begin(), items->end(), is_of_a_shape))) {
      if (typical.is_tuple) draft_.classes.emplace_back(column.name, R"("tuple")");
      for (const Column& item : *items) add_argument(item);
      return;
    }
    Column array{column.name};
    std::set<int64_t> content;
    for (const Value& value : column.values) {
      const std::vector<int64_t>& integers = std::get<Integers>(value).integers;
      content.insert(integers.begin(), integers.end());
      array.values.emplace_back(
          Tensor{.type = "", .sizes = {static_cast<int64_t>(integers.size())}, .strides = {1}});
    }
    add_tensor(array, {.type = fits_32_bits(content) ? "i32" : "i64",
                       .sizes = {},
                       .strides = {},
                       .is_on_host = true});
    draft_.classes.emplace_back(column.name, R"("list")");
  }

  void add_container(const Column& column, const Container& container) {
    using messages::record::ContainerKind;
    if (column.role == Role::init || container.container == ContainerKind::list) return;
    if (container.container != ContainerKind::object) {
      draft_.classes.emplace_back(column.name,
                                  toml_value(std::string(messages::name_of(container.container))));
    } else if (const auto& found = container.python_class) {
      draft_.classes.emplace_back(column.name,
                                  toml_value(found->file + found->module + ":" + found->name));
    } else {
      draft_.guesses.push_back(fmt::format(
          "`{}` is passed as a plain namespace, because its class cannot be made from its members",
          column.name));
    }
  }

  void add_sizes() {
    std::vector<Axis> axes;
    for (const Declared& tensor : tensors_) {
      for (size_t axis = 0; axis < tensor.column.rank(); ++axis)
        axes.push_back({tensor.column.name, axis, tensor.column.sizes(axis)});
    }
    const Strings formulas = formulas_.explain(axes);
    size_t next = 0;
    for (const Declared& tensor : tensors_) {
      Entry& entry = entry_of(tensor);
      for (size_t axis = 0; axis < tensor.column.rank(); ++axis)
        entry.sizes.push_back(formulas[next++]);
      if (!entry.is_on_host && tensor.column.has_tensor(std::not_fn(is_dense)))
        add_strides(tensor.column, entry);
    }
  }

  // A stride is the span of an inner axis, if there is one that it always equals.
  void add_strides(const Column& column, Entry& entry) {
    struct Span {
      std::string formula;
      Series series;
    };
    std::vector<Span> spans;
    bool are_inner_fixed = true;
    entry.strides.resize(column.rank());
    for (const size_t axis : order_of_axes(column)) {
      Series strides = strides_of(column, axis);
      std::string& formula = entry.strides[axis];
      const auto span = std::find_if(spans.rbegin(), spans.rend(), [&](const Span& inner) {
        return agrees_with(strides, inner.series);
      });
      if (span != spans.rend()) {
        formula = span->formula;
        strides = span->series;
      } else {
        formula = formulas_.explain_stride({column.name, axis, strides}, are_inner_fixed);
        if (!is_identifier(formula)) strides.assign(strides.size(), *values_in(strides).begin());
      }
      if (formula == "0") continue;
      are_inner_fixed &= values_in(column.sizes(axis)).size() == 1;
      spans.push_back(
          {product_of({entry.sizes[axis], formula}), multiplied(column.sizes(axis), strides)});
    }
  }

  // A function may not work with every choice of its optional tensors, so only those seen are kept.
  void add_requirement() {
    std::set<Strings> choices;
    for (size_t call = 0; call < calls_.size(); ++call) {
      Strings tests;
      for (const Declared& tensor : tensors_) {
        if (!entry_of(tensor).is_optional) continue;
        tests.push_back(c_name_of(tensor.column.name) +
                        (is_none(tensor.column.values[call]) ? " is None" : " is not None"));
      }
      choices.insert(std::move(tests));
    }
    constexpr size_t most_bits = 32;
    const size_t optional_count = choices.begin()->size();
    if (optional_count < most_bits && choices.size() == size_t{1} << optional_count) return;
    draft_.requirement =
        join(map_to_strings(choices, [](const Strings& t) { return "(" + join(t, " and ") + ")"; }),
             " or ");
    draft_.guesses.emplace_back(
        "`requires` allows only the choices of optional tensors that were seen");
  }

  // Sets `input` if the result shared the memory of one input in every call.
  void find_input_of(const Column& returned, Result& result) const {
    for (const Declared& input : tensors_) {
      bool shares = true;
      bool is_whole = true;
      for (size_t i = 0; i < calls_.size(); ++i) {
        const auto* given = std::get_if<Tensor>(&input.column.values[i]);
        const auto* taken = std::get_if<Tensor>(&returned.values[i]);
        if (taken == nullptr) is_whole = false;
        if (taken == nullptr) continue;
        shares &= given != nullptr && given->storage == taken->storage;
        is_whole &=
            shares && std::tie(given->type, given->offset, given->sizes, given->strides) ==
                          std::tie(taken->type, taken->offset, taken->sizes, taken->strides);
      }
      if (!shares || (!result.input.empty() && !is_whole)) continue;
      result.input = input.column.name;
      result.is_whole_input = is_whole;
      if (is_whole) return;
    }
  }

  void add_results() {
    const std::vector<Column> columns = columns_of(calls_, &Call::results);
    for (size_t i = 0; i < columns.size(); ++i) {
      const Column& column = columns[i];
      Result& result = draft_.results.emplace_back();
      const auto tensor = std::find_if(column.values.begin(), column.values.end(),
                                       [](auto& v) { return std::holds_alternative<Tensor>(v); });
      if (tensor == column.values.end()) continue;
      find_input_of(column, result);
      const std::string usual = columns.size() == 1 ? "out" : fmt::format("out{}", i);
      Entry& output = result.output.emplace(
          Entry{formulas_.fresh_name(is_identifier(column.name) ? column.name : usual),
                std::get<Tensor>(*tensor).type});
      output.is_optional = std::any_of(column.values.begin(), column.values.end(), is_none);
      std::vector<Axis> axes;
      for (size_t axis = 0; axis < std::get<Tensor>(*tensor).sizes.size(); ++axis)
        axes.push_back({output.name, axis, column.sizes(axis)});
      output.sizes = formulas_.explain(axes);
      const std::vector<size_t> order = order_of_axes(column);
      if (column.has_tensor(std::not_fn(is_dense)) &&
          !column.has_tensor([&](const Tensor& each) { return !is_dense_in_order(each, order); }))
        result.axis_order = order;
    }
  }

  // A class whose members were all left out has nothing to be made from.
  void drop_unused_classes() {
    const Strings paths =
        concatenate({map_to_strings(draft_.inputs, [](const Entry& input) { return input.name; }),
                     map_to_strings(draft_.constants, [](const auto& pair) { return pair.first; }),
                     draft_.none});
    std::erase_if(draft_.classes, [&](const auto& pair) {
      return std::none_of(paths.begin(), paths.end(), [&](const std::string& path) {
        return (path + ".").starts_with(pair.first + ".");
      });
    });
  }

  const Calls& calls_;
  std::vector<Column> arguments_;
  Draft draft_;
  SizeFormulas formulas_{{}};
  std::vector<Declared> tensors_;
  Strings fixed_numbers_;
};

}  // namespace

Draft infer_table(const std::string& python, const Calls& calls) {
  return Inference(python, calls).infer();
}

Strings guesses_about_sizes(const Draft& draft) {
  const std::vector<const Dimension*> dimensions = draft.used_dimensions();
  Strings guesses{dimensions.empty()
                      ? "no size changed from call to call, so all are fixed; record calls with "
                        "other sizes to make them dimensions"
                      : "sizes that never changed are fixed, and sizes that were always equal "
                        "are one dimension"};
  for (const Dimension* dimension : dimensions) {
    const std::set<int64_t> seen = values_in(dimension->series);
    const std::string values = seen.size() == 1
                                   ? fmt::format("always {}", *seen.begin())
                                   : fmt::format("from {} to {}", *seen.begin(), *seen.rbegin());
    const std::string guess =
        dimension->reach == Dimension::Reach::listed
            ? fmt::format("`{}` takes only the values that were seen", dimension->name)
            : fmt::format("`{}` was {}, and is given the range {}", dimension->name, values,
                          replace_all(dimension->extent(), "\"", ""));
    guesses.push_back(dimension->reason.empty() ? guess : guess + ", because " + dimension->reason);
  }
  return guesses;
}

}  // namespace precast::record
