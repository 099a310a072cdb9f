#include "export/export.hpp"

#include "expr/search.hpp"

namespace precast::exporter {

bool Request::wants(const Exprs& conditions) const {
  const Expr all = expr::all_of(conditions);
  return only_calls.empty() ||
         std::any_of(only_calls.begin(), only_calls.end(),
                     [&](const expr::Values& call) { return expr::holds_at(all, call); });
}

}  // namespace precast::exporter
