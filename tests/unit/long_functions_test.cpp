// Checks the workspace plans and step tables of long functions against simple models.
#include <random>

#include "emit/c/formula_table.hpp"
#include "program/dependencies.hpp"
#include "program/workspace.hpp"
#include "support.hpp"

namespace precast::testing {
namespace {

using Bytes = std::pair<int64_t, int64_t>;  // the start and the end

Expr pointer_named(const std::string& name) {
  return Expr::of({.name = name, .type = expr::Type::pointer});
}

Expr add_temporary(Variant& variant, const Expr& bytes) {
  variant.temporaries.push_back({"t" + std::to_string(variant.temporaries.size()), bytes});
  return variant.temporaries.back().address();
}

std::map<std::string, Bytes> layout_at(const Variant& variant, const expr::Values& sizes) {
  std::vector<int64_t> ends;
  std::map<std::string, Bytes> places;
  for (const Temporary& temporary : variant.temporaries) {
    int64_t start = 0;
    for (const size_t below : temporaries_below(variant.temporaries, ends.size()))
      start = std::max(start, ends.at(below));
    ends.push_back(start + std::get<int64_t>(expr::evaluate(temporary.bytes, sizes).value));
    places[temporary.name] = {start, ends.back()};
  }
  return places;
}

// Each copy reads one of the latest `reach` buffers, and mostly writes a new one.
Variant random_copies(std::mt19937& random, size_t steps, size_t reach) {
  const Exprs sizes{expression("n"), expression("m"), expression("n * m"), expression("7 * n + 5")};
  Variant variant;
  Exprs buffers{pointer_named("input"), pointer_named("output")};
  const auto recent = [&] {
    if (random() % 8 == 0) return buffers[random() % 2];
    return buffers[buffers.size() - 1 - random() % std::min(reach, buffers.size())];
  };
  while (variant.steps.size() < steps) {
    const Expr from = recent();
    const bool is_new = random() % 5 != 0;
    if (is_new) buffers.push_back(add_temporary(variant, sizes[random() % sizes.size()]));
    variant.steps.emplace_back(Copy{is_new ? buffers.back() : recent(), from, Expr()});
  }
  return variant;
}

bool overlap(const Bytes& a, const Bytes& b) { return a.first < b.second && b.first < a.second; }

void check_plan(const Variant& variant, const expr::Values& sizes) {
  std::map<std::string, Bytes> places = layout_at(variant, sizes);
  places.insert({{"input", {-2, -1}}, {"output", {-4, -3}}});
  std::map<std::string, Bytes> lives;
  std::vector<std::pair<Bytes, Bytes>> written_and_read;
  for (const Step& step : variant.steps) {
    const auto& copy = std::get<Copy>(step);
    const auto now = static_cast<int64_t>(written_and_read.size());
    for (const Expr& used : {copy.to, copy.from})
      lives.try_emplace(used.text(), now, now).first->second.second = now + 1;
    written_and_read.emplace_back(places.at(copy.to.text()), places.at(copy.from.text()));
  }
  std::vector<std::pair<Bytes, Bytes>> rectangles;
  for (const auto& [name, life] : lives) {
    const Bytes place = places.at(name);
    for (const auto& [other_life, other_place] : rectangles)
      ASSERT_FALSE(overlap(life, other_life) && overlap(place, other_place)) << name;
    rectangles.emplace_back(life, place);
  }

  const Ancestry ancestry = ancestry_of(variant, true);
  std::vector<std::bitset<1024>> waits_for(variant.steps.size());
  for (size_t step = 0; step < waits_for.size(); ++step) {
    for (const size_t parent : parents_of(ancestry, step))
      (waits_for[step] |= waits_for.at(parent)).set(parent);
    const auto& [written, read] = written_and_read[step];
    for (size_t earlier = 0; earlier < step; ++earlier) {
      const auto& [written_before, read_before] = written_and_read[earlier];
      const bool must_wait = overlap(written, written_before) || overlap(written, read_before) ||
                             overlap(read, written_before);
      ASSERT_TRUE(!must_wait || waits_for[step][earlier]) << step << " after " << earlier;
    }
  }
}

TEST(LongFunctions, PlansKeepLiveTemporariesApartAndLoseNoOrder) {
  for (unsigned seed = 0; seed < 32; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const size_t reach = std::array<size_t, 4>{2, 6, 40, 1000}.at(seed % 4);
    Variant variant = random_copies(random, 1 + random() % 900, reach);
    // Small temporaries get separate memory so that branches can run in parallel. Large ones share
    // it.
    plan_workspace(variant, {{"n", int64_t{seed % 8 < 4 ? 3 : 1 << 22}}, {"m", int64_t{11}}});
    const auto size = [&] { return static_cast<int64_t>(1 + random() % 200); };
    for (int turn = 0; turn < 2; ++turn) check_plan(variant, {{"n", size()}, {"m", size()}});
  }
}

TEST(LongFunctions, APlanIsTightAndHasFewEdgesHoweverManyAreAlive) {
  constexpr size_t count = 3000;
  constexpr int64_t bytes = 64 << 20;
  for (const size_t alive : std::array<size_t, 3>{1, 10, 700}) {
    Variant variant;
    Exprs buffers(alive, pointer_named("input"));
    for (size_t i = 0; i < count; ++i) {
      buffers.push_back(add_temporary(variant, Expr::integer(bytes)));
      variant.steps.emplace_back(Copy{buffers.back(), buffers[i], Expr()});
    }
    plan_workspace(variant, {});
    int64_t height = 0;
    for (const auto& [name, place] : layout_at(variant, {}))
      height = std::max(height, place.second);
    EXPECT_EQ(height, static_cast<int64_t>(alive + 1) * bytes);
    size_t edges = 0;
    for (size_t i = 0; i < count; ++i) edges += temporaries_below(variant.temporaries, i).size();
    EXPECT_LE(edges, 3 * count);
  }
}

std::string random_formula(int depth) {
  if (depth == 0)
    return *rc::gen::element<std::string>("n", "m", "n", "m", "0", "1", "7", "-2", "2**62", "0.5");
  static const Strings patterns = split(
      "A + B;A - B;A * B;A / B;A // B;A % B;A ** B;A << B;A >> B;A & B;A | B;A ^ B;-A;~A;not A;"
      "A == B;A != B;A < B;A <= B;A > B;A >= B;A and B;A or B;A if B else C;cdiv(A, B);min(A, B);"
      "max(A, B);abs(A);next_pow2(A);int(A);float(A);aligned(A, 4);A > 0 and B > 0;A > 0 or B > 0",
      ';');
  std::string text = *rc::gen::elementOf(patterns);
  for (const char* operand : {"A", "B", "C"}) {
    if (text.find(operand) != std::string::npos)
      text = replace_all(text, operand, random_formula(depth - 1));
  }
  return "(" + text + ")";
}

// Returns the bits, or nothing for a fault. Every NaN gives the same bits.
std::optional<uint64_t> comparable_bits(uint64_t bits, bool has_fault, expr::Type type) {
  if (has_fault) return std::nullopt;
  return type == expr::Type::real && std::isnan(rt_float_from_bits(bits)) ? UINT64_MAX : bits;
}

uint64_t value_bits(const expr::Value& value) {
  if (const auto* real = std::get_if<double>(&value)) return rt_float_bits(*real);
  if (const auto* integer = std::get_if<int64_t>(&value)) return static_cast<uint64_t>(*integer);
  return std::get<bool>(value) ? 1 : 0;
}

// Several formulas share a table, so a fault in one must not affect another.
RC_GTEST_PROP(FormulaTables, GiveTheValuesAndFaultsOfTheExpressions, ()) {
  const Program program{"f", {{"n", {data_type("i32")}}, {"m", {data_type("i32")}}}};
  emit::FormulaTable table(program);
  std::vector<std::pair<Expr, uint32_t>> formulas;
  for (int depth = 1; depth <= 3; ++depth) {
    const std::string text = random_formula(depth);
    report_of([&] { formulas.emplace_back(expression(text), 0); });  // some are not well typed
  }
  for (auto& [formula, slot] : formulas) slot = table.slot_of(formula);

  const auto number = rc::gen::element<int64_t>(0, 1, -1, 2, 5, -7, 64, INT32_MAX, INT32_MIN);
  const int64_t n = *number;
  const int64_t m = *number;
  std::vector<uint64_t> values{0, 0, static_cast<uint64_t>(n), static_cast<uint64_t>(m)};
  const auto first_slot = static_cast<uint32_t>(values.size());
  values.resize(table.slot_count());
  std::vector<uint8_t> faults(values.size(), RT_FAULT_OVERFLOW);
  rt_evaluate(table.operations().data(), table.slot_count() - first_slot, first_slot,
              {values.data(), faults.data()});
  for (const auto& [formula, slot] : formulas) {
    RC_LOG() << formula.text() << "\n";
    const expr::Evaluation expected = expr::evaluate(formula, {{"n", n}, {"m", m}});
    RC_ASSERT(comparable_bits(values[slot], faults[slot] != RT_FAULT_NONE, formula.type()) ==
              comparable_bits(value_bits(expected.value), !expected.fault.empty(), formula.type()));
  }
}

}  // namespace
}  // namespace precast::testing
