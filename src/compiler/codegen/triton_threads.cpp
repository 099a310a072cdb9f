#include "compiler/codegen/triton_threads.hpp"

#include <fmt/format.h>

namespace precast::compiler {
namespace {

// What Triton knows of a value at the positions 2i and 2i + 1.
enum class Pair { equal, consecutive, unknown };

Pair pair_of(const Index& index, Role role);

Pair pair_of(const Atom& atom, Role role) {
  switch (atom.kind) {
    case Atom::Kind::size: return Pair::equal;
    case Atom::Kind::loop:
      return atom.axis == static_cast<size_t>(role) ? Pair::consecutive : Pair::equal;
    case Atom::Kind::bounded: {
      if (atom.value->kind == Value::Kind::index) return pair_of(atom.value->index, role);
      const auto is_equal = [&](const Value* each) {
        return pair_of(each->index, role) == Pair::equal;
      };
      return std::ranges::all_of(all_values({atom.value}), is_equal) ? Pair::equal : Pair::unknown;
    }
    case Atom::Kind::quotient:
    case Atom::Kind::remainder: break;
  }
  const Pair dividend = pair_of(atom.operand, role);
  if (dividend != Pair::consecutive) return dividend;
  // Triton follows a division only if the dividend counts through the whole tile from an even
  // start.
  const auto is_plain = [&](const std::pair<Term, Index>& each) {
    const Atom& first = *each.first.atoms[0];
    return (first.kind == Atom::Kind::loop && first.axis == static_cast<size_t>(role)) ||
           divide_exactly(each.second, 2);
  };
  if (!divide_exactly(atom.extent, 2) || !divide_exactly(atom.operand.offset(), 2) ||
      !std::ranges::all_of(atom.operand.strides(), is_plain))
    return Pair::unknown;
  return atom.kind == Atom::Kind::quotient ? Pair::equal : Pair::consecutive;
}

Pair pair_of(const Index& index, Role role) {
  Pair sum = Pair::equal;
  for (const auto& [term, stride] : index.strides()) {
    for (const Atom* atom : term.atoms) {
      const Pair own = pair_of(*atom, role);
      if (own == Pair::equal) continue;
      if (own == Pair::unknown || sum != Pair::equal || term.atoms.size() > 1 || stride != 1)
        return Pair::unknown;
      sum = Pair::consecutive;
    }
  }
  return sum;
}

}  // namespace

bool is_visibly_contiguous(const Index& index, Role role) {
  return pair_of(index, role) == Pair::consecutive;
}

std::string with_threads_along(const std::string& offsets, size_t dimension) {
  return fmt::format("tl.max_contiguous(tl.multiple_of({}, (1, 1)), {})", offsets,
                     dimension == 0 ? "(2, 1)" : "(1, 2)");
}

}  // namespace precast::compiler
