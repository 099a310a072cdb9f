#include "emit/c/step_table.hpp"

#include <set>

#include "base/match.hpp"
#include "emit/c/callees.hpp"
#include "emit/c/formula_table.hpp"
#include "expr/print_code.hpp"
#include "program/checks.hpp"
#include "program/dependencies.hpp"

namespace precast::emit {
namespace {

// Distinct items, numbered in the order of their first use.
template <typename Item>
class Numbering {
 public:
  size_t number_of(const Item& item) {
    const auto [known, is_new] = numbers_.try_emplace(item, items_.size());
    if (is_new) items_.push_back(item);
    return known->second;
  }

  [[nodiscard]] const std::vector<Item>& items() const { return items_; }

 private:
  std::map<Item, size_t> numbers_;
  std::vector<Item> items_;
};

// Where a step finds a value. The slots of addresses in the workspace and of tensor maps follow
// those of the formulas, so they have no numbers until all formulas are known.
struct Operand {
  enum class Kind { formula, workspace_address, tensor_map };

  Kind kind;
  size_t index;

  auto operator<=>(const Operand&) const = default;
};

struct TensorMapRow {
  size_t grid;
  Operand base;
  std::string layout;

  auto operator<=>(const TensorMapRow&) const = default;
};

class TableWriter {
  using Slot = FormulaTable::Slot;

 public:
  TableWriter(const Program& program, const Variant& variant, const KernelTable& kernels)
      : program_(program),
        variant_(variant),
        library_kernels_(kernels),
        formulas_(program),
        workspace_bytes_(formulas_.lay_out(variant.temporaries)) {
    for (const Temporary& temporary : variant.temporaries) temporaries_.insert(temporary.name);
  }

  TableBody write() {
    for (const Step& step : variant_.steps) {
      for (const Check& check : size_checks(step)) add_check(check, always);
    }
    const size_t checks_before_grids = checks_.size();
    for (const Temporary& temporary : variant_.temporaries)
      add_check(size_check(temporary), always);
    add_fault_check(workspace_bytes_, "the workspace's size", always);
    const size_t checks_before_workspace = checks_.size();
    for (const Step& step : variant_.steps) {
      match(
          step, [&](const Launch& launch) { add_launch(launch); },
          [&](const Fill& fill) { add_fill(fill); }, [&](const Copy& copy) { add_copy(copy); },
          [&](const Call& call) { add_call(call); });
    }

    CodeWriter out;
    const auto table = [&](std::string_view type, std::string_view name, const Strings& rows) {
      return write_table(type, name, rows, out);
    };
    const auto count = [](size_t number) { return std::to_string(number); };
    const Strings members{formulas_.write(out),
                          count(first_slot_of_map(maps_.items().size()) - formulas_.slot_count()),
                          table("RtCheckRow", "checks", checks_),
                          count(checks_before_grids),
                          count(checks_before_workspace),
                          count(checks_.size()),
                          table("RtGridRow", "grids", grid_rows_),
                          count(grid_rows_.size()),
                          count(workspace_bytes_),
                          program_.is_function && !temporaries_.empty() ? "true" : "false",
                          table("uint32_t", "offsets", map_to_strings(offsets_.items(), count)),
                          count(offsets_.items().size()),
                          table("RtTensorMapRow", "tensor_maps", tensor_map_rows()),
                          count(maps_.items().size()),
                          table("uint32_t", "arguments", argument_rows()),
                          count(argument_count_),
                          table("RtStepRow", "steps", steps_),
                          count(steps_.size()),
                          table("uint32_t", "parents", parent_rows()),
                          table("RtCallee", "callees", callees_.items())};
    out.line("static const RtStepTable table = {{{}}};", join(members, ", "));
    out.line("return rt_run_table(call, &table, kernels);");
    return {indented(out.text()), kernels_.items()};
  }

 private:
  // A check's condition is `always`, or a grid's index plus 1. Then it runs if that grid is not
  // empty.
  static constexpr size_t always = 0;

  // If a check is repeated, only its first occurrence can fail, so the others are left out.
  void add_check(Slot slot, const Check& check, size_t condition) {
    const auto key = [&](size_t when) {
      return std::tuple{slot, when, check.lowest, check.highest, check.wants_multiple_of_16};
    };
    if (checked_.contains(key(always)) || !checked_.insert(key(condition)).second) return;
    checks_.push_back(fmt::format("{{{}, {}, {}, {}, {}, {}}}", slot, condition,
                                  expr::integer_code(check.lowest),
                                  expr::integer_code(check.highest), check.wants_multiple_of_16,
                                  string_literal(check.subject)));
  }

  void add_check(const Check& check, size_t condition) {
    add_check(formulas_.slot_of(check.value), check, condition);
  }

  void add_fault_check(Slot slot, const std::string& subject, size_t condition) {
    add_check(slot, {subject, Expr(), INT64_MIN, INT64_MAX}, condition);
  }

  Slot checked_slot(const Expr& e, const std::string& subject, size_t condition) {
    const Slot slot = formulas_.slot_of(e);
    if (expr::can_fault(e)) add_fault_check(slot, subject, condition);
    return slot;
  }

  Operand address(const Expr& e, const std::string& subject, size_t condition) {
    const Slot slot = checked_slot(e, subject, condition);
    if (e.type() != expr::Type::pointer || !temporaries_.contains(expr::base_of(e).name))
      return {Operand::Kind::formula, slot};
    return {Operand::Kind::workspace_address, offsets_.number_of(slot)};
  }

  Slot scalar(const ValueArgument& argument, size_t condition) {
    const Expr& value = argument.value;
    if (is_passed_whole(argument)) return formulas_.bits_of(value);
    // An integer that is computed has been through a range check.
    if (value.type() == expr::Type::integer) return formulas_.slot_of(value);
    const Slot slot = checked_slot(value, value.text(), condition);
    const DataType& type = *argument.type.element;
    if (type.kind != DataType::Kind::floating || type.name == "fp64") return slot;
    static const std::map<std::string_view, RtOperator> roundings{
        {"fp32", RT_OP_TO_FP32}, {"fp16", RT_OP_TO_FP16}, {"bf16", RT_OP_TO_BF16}};
    return formulas_.apply(roundings.at(type.name), slot);
  }

  Operand operand_of(const ValueArgument& argument, size_t condition) {
    if (argument.type.is_pointer) return address(argument.value, argument.value.text(), condition);
    return {Operand::Kind::formula, scalar(argument, condition)};
  }

  Operand operand_of(const TensorMapArgument& map, size_t grid) {
    constexpr size_t most_axes = 5;
    std::array<uint32_t, most_axes> box{};
    std::array<Slot, most_axes> shape{};
    std::array<Slot, most_axes> strides{};
    const size_t rank = map.shape.size();
    for (size_t axis = 0; axis < rank; ++axis) {
      box.at(rank - 1 - axis) = map.box.at(axis);
      shape.at(rank - 1 - axis) = checked_slot(map.shape[axis], map.name, grid + 1);
      strides.at(rank - 1 - axis) = checked_slot(map.stride_bytes[axis], map.name, grid + 1);
    }
    const TensorMapRow row{
        grid, address(map.base, map.name, grid + 1),
        fmt::format("{}, {}, {}, {}, {{{}}}, {{{}}}, {{{}}}", map.data_type, map.swizzle, map.fill,
                    rank, fmt::join(box, ", "), fmt::join(shape, ", "), fmt::join(strides, ", "))};
    return {Operand::Kind::tensor_map, maps_.number_of(row)};
  }

  size_t grid_of(const Launch& launch) {
    const auto [kernel, is_new] = kernel_numbers_.try_emplace(launch.kernel.get());
    if (is_new) kernel->second = kernels_.number_of(library_kernels_.index_of(*launch.kernel));
    std::array<Slot, 3> sizes{};
    for (size_t axis = 0; axis < 3; ++axis)
      sizes.at(axis) = formulas_.slot_of(launch.grid.at(axis));
    const size_t grid = grids_.number_of({kernel->second, sizes});
    if (grid < grid_rows_.size()) return grid;
    Strings subjects;
    for (size_t axis = 0; axis < 3; ++axis)
      subjects.push_back(string_literal(grid_subject(launch, axis)));
    grid_rows_.push_back(fmt::format("{{{}, {{{}}}, {{{}}}}}", kernel->second,
                                     fmt::join(sizes, ", "), join(subjects, ", ")));
    return grid;
  }

  void add_launch(const Launch& launch) {
    const size_t grid = grid_of(launch);
    for (const Check& check : argument_checks(launch)) add_check(check, grid + 1);
    std::vector<Operand> operands;
    for (const Argument& argument : launch.arguments) {
      operands.push_back(match(
          argument, [&](const ValueArgument& value) { return operand_of(value, grid + 1); },
          [&](const TensorMapArgument& map) { return operand_of(map, grid); },
          [](const StructArgument&) -> Operand {
            throw std::logic_error("a table of steps cannot pass a struct");
          }));
    }
    add_row("RT_STEP_LAUNCH", grid, operands);
  }

  void add_fill(const Fill& fill) {
    const std::vector<Operand> operands{
        address(fill.address, fill.address.text(), always),
        {Operand::Kind::formula, formulas_.constant(fill.element_bytes)},
        {Operand::Kind::formula, formulas_.constant(fill.pattern)}};
    add_row("RT_STEP_FILL", formulas_.slot_of(fill.count), operands);
  }

  void add_copy(const Copy& copy) {
    const std::vector<Operand> operands{address(copy.to, copy.to.text(), always),
                                        address(copy.from, copy.from.text(), always)};
    add_row("RT_STEP_COPY", formulas_.slot_of(copy.bytes), operands);
  }

  void add_call(const Call& call) {
    for (const Check& check : argument_checks(call)) add_check(check, always);
    std::vector<Operand> operands;
    for (const ValueArgument& argument : call.arguments)
      operands.push_back(operand_of(argument, always));
    add_row("RT_STEP_CALL", callees_.number_of(callee_function(call)), operands);
  }

  // Steps with the same arguments share them.
  void add_row(std::string_view kind, size_t size, const std::vector<Operand>& operands) {
    const size_t list = argument_lists_.number_of(operands);
    if (list == first_arguments_.size()) {
      first_arguments_.push_back(argument_count_);
      argument_count_ += operands.size();
    }
    steps_.push_back(fmt::format("{{{}, {}, {}}}", kind, size, first_arguments_[list]));
  }

  // A tensor map fills 16 slots, and is aligned to its size.
  [[nodiscard]] size_t first_slot_of_map(size_t index) const {
    constexpr size_t map_slots = 16;
    const size_t taken = formulas_.slot_count() + offsets_.items().size();
    return ((taken + map_slots - 1) / map_slots + index) * map_slots;
  }

  [[nodiscard]] size_t final_slot(const Operand& operand) const {
    switch (operand.kind) {
      case Operand::Kind::formula: return operand.index;
      case Operand::Kind::workspace_address: return formulas_.slot_count() + operand.index;
      default: return first_slot_of_map(operand.index);
    }
  }

  [[nodiscard]] Strings tensor_map_rows() const {
    Strings rows;
    for (const TensorMapRow& map : maps_.items()) {
      rows.push_back(fmt::format("{{{}, {}, {}, {}}}", first_slot_of_map(rows.size()), map.grid,
                                 final_slot(map.base), map.layout));
    }
    return rows;
  }

  [[nodiscard]] Strings argument_rows() const {
    const auto slot_text = [&](const Operand& each) { return std::to_string(final_slot(each)); };
    Strings rows;
    for (const std::vector<Operand>& list : argument_lists_.items()) {
      if (!list.empty()) rows.push_back(join(map_to_strings(list, slot_text), ", "));
    }
    return rows;
  }

  [[nodiscard]] Strings parent_rows() const {
    if (!program_.is_function) return {};
    const Ancestry ancestry = ancestry_of(variant_, true);
    if (!gains_by_branches(variant_, ancestry)) return {};
    Strings rows;
    for (size_t step = 0; step < ancestry.size(); ++step) {
      std::vector<size_t> row = parents_of(ancestry, step);
      row.insert(row.begin(), row.size());
      rows.push_back(fmt::format("{}", fmt::join(row, ", ")));
    }
    return rows;
  }

  const Program& program_;
  const Variant& variant_;
  const KernelTable& library_kernels_;
  FormulaTable formulas_;
  Slot workspace_bytes_;
  std::set<std::string> temporaries_;
  std::set<std::tuple<Slot, size_t, int64_t, int64_t, bool>> checked_;
  Strings checks_;
  std::map<const Kernel*, size_t> kernel_numbers_;
  Numbering<size_t> kernels_;
  Numbering<std::pair<size_t, std::array<Slot, 3>>> grids_;
  Strings grid_rows_;
  Numbering<Slot> offsets_;
  Numbering<TensorMapRow> maps_;
  Numbering<std::vector<Operand>> argument_lists_;
  std::vector<size_t> first_arguments_;  // of each list
  size_t argument_count_ = 0;
  Numbering<std::string> callees_;
  Strings steps_;
};

}  // namespace

TableBody emit_table_body(const Program& program, const Variant& variant,
                          const KernelTable& kernels) {
  return TableWriter(program, variant, kernels).write();
}

}  // namespace precast::emit
