// The compiler's index arithmetic, checked against plain integers.
#include "compiler/graph/index.hpp"

#include <random>

#include "compiler/codegen/triton_threads.hpp"
#include "support.hpp"

namespace precast::testing {
namespace {

using compiler::Atom;
using compiler::Index;

Index size_n() { return Index::size(expression("n"), {1, 6}, 6); }
Index size_m() { return Index::size(expression("m"), {2, 5}, 5); }
std::array<Index, 3> loop_extents() { return {size_n(), size_m() * 2, 12}; }

struct Point {
  int64_t n;
  int64_t m;
  std::array<int64_t, 3> loops;
};

int64_t value_at(const Index& index, const Point& point) {
  int64_t sum = 0;
  for (const compiler::Term& term : index.terms()) {
    int64_t part = term.coefficient;
    for (const Atom* atom : term.atoms) {
      if (atom->kind == Atom::Kind::size) {
        part *= atom->formula.text() == "n" ? point.n : point.m;
      } else if (atom->kind == Atom::Kind::loop) {
        part *= point.loops.at(atom->axis);
      } else {
        const auto parts = std::div(value_at(atom->operand, point), value_at(atom->extent, point));
        part *= atom->kind == Atom::Kind::quotient ? parts.quot : parts.rem;
      }
    }
    sum += part;
  }
  return sum;
}

// An index that is not negative, and a way to compute it that involves no simplification.
struct Sample {
  Index index;
  std::function<int64_t(const Point&)> plainly;
};

class Samples {
 public:
  explicit Samples(uint32_t seed) : random_(seed) {}

  Point point() {
    Point point{1 + below(6), 2 + below(4), {}};
    point.loops = {below(point.n), below(2 * point.m), below(12)};
    return point;
  }

  Sample size() {
    const std::array<Index, 9> sizes{
        1, 2, 3, 4, 12, size_n(), size_m() * 2, size_n() * size_m(), size_n() + 1};
    const Index& index = sizes.at(static_cast<size_t>(below(sizes.size())));
    return {index, [=](const Point& at) { return value_at(index, at); }};
  }

  Sample index(int depth) {
    if (depth == 0) {
      const auto axis = static_cast<size_t>(below(3));
      return {Index::loop(axis, loop_extents().at(axis)),
              [=](const Point& at) { return at.loops.at(axis); }};
    }
    const Sample a = index(depth - 1);
    const Sample b = index(static_cast<int>(below(depth)));
    const Sample s = size();
    switch (below(5)) {
      case 0:
        return {quotient(a.index, s.index),
                [=](const Point& at) { return a.plainly(at) / s.plainly(at); }};
      case 1:
        return {remainder(a.index, s.index),
                [=](const Point& at) { return a.plainly(at) % s.plainly(at); }};
      case 2:
        return {a.index + s.index, [=](const Point& at) { return a.plainly(at) + s.plainly(at); }};
      default:
        return {a.index * s.index + b.index,
                [=](const Point& at) { return a.plainly(at) * s.plainly(at) + b.plainly(at); }};
    }
  }

 private:
  int64_t below(int64_t end) { return static_cast<int64_t>(random_()) % end; }

  std::mt19937 random_;
};

}  // namespace

TEST(Indices, SimplifyingKeepsTheValueAndTheRangeHoldsIt) {
  for (uint32_t seed = 0; seed < 400; ++seed) {
    Samples samples(seed);
    const Sample sample = samples.index(4);
    const Index again = sample.index.substituted([](const Atom& atom) { return atom.index(); });
    for (int i = 0; i < 20; ++i) {
      const Point point = samples.point();
      const int64_t value = sample.plainly(point);
      ASSERT_EQ(value_at(sample.index, point), value) << seed;
      ASSERT_EQ(value_at(again, point), value) << seed;
      ASSERT_LE(sample.index.range().low, value) << seed;
      ASSERT_GE(sample.index.range().high, value) << seed;
    }
  }
}

TEST(Indices, WhatIsProvedHolds) {
  int proofs = 0;
  for (uint32_t seed = 0; seed < 1000; ++seed) {
    Samples samples(seed);
    const Index difference = samples.size().index * samples.size().index - samples.index(2).index;
    if (!difference.is_nonnegative()) continue;
    ++proofs;
    for (int i = 0; i < 100; ++i) ASSERT_GE(value_at(difference, samples.point()), 0) << seed;
  }
  EXPECT_GT(proofs, 100);
}

TEST(Indices, SplittingAndJoiningUndoEachOther) {
  const compiler::Indices extents{size_n(), size_m() * 2, 12};
  const Index flat = Index::loop(0, product(extents));
  const compiler::Indices parts = split_position(flat, extents);
  const Index joined = (parts[0] * extents[1] + parts[1]) * 12 + parts[2];
  EXPECT_EQ(joined.substituted([](const Atom& atom) { return atom.index(); }), flat);

  const compiler::Indices loops{Index::loop(0, extents[0]), Index::loop(1, extents[1]),
                                Index::loop(2, 12)};
  const Index position = (loops[0] * extents[1] + loops[1]) * 12 + loops[2];
  EXPECT_EQ(split_position(position, extents), loops);
  EXPECT_TRUE(is_within(position, product(extents)));
  EXPECT_FALSE(is_within(position + 1, product(extents)));
}

TEST(Index, TritonSeesContiguityOnlyThroughEvenDivisors) {
  const Index row = Index::loop(static_cast<size_t>(compiler::Role::row), 1 << 20);
  const auto is_seen = [](const Index& index) {
    return is_visibly_contiguous(index, compiler::Role::row);
  };
  const auto in_planes = [&](const Index& size) {
    return quotient(row, size) * size * 3 + remainder(row, size);
  };
  EXPECT_TRUE(is_seen(row + size_n()));
  EXPECT_TRUE(is_seen(in_planes(4094)));
  EXPECT_FALSE(is_seen(in_planes(4095)));
  EXPECT_FALSE(is_seen(in_planes(size_m())));
  EXPECT_FALSE(is_seen(row * 2));
}

}  // namespace precast::testing
