// Visits a variant with one function for each alternative. Leaving one out does not compile.
#pragma once

#include <utility>
#include <variant>

namespace precast {

template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

template <typename Variant, typename... Cases>
decltype(auto) match(Variant&& variant, Cases... cases) {
  return std::visit(Overloaded<Cases...>{std::move(cases)...}, std::forward<Variant>(variant));
}

}  // namespace precast
