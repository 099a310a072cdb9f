// A variant's steps for one call, as data. What depends on a device fact that the values lack
// is still an expression.
#pragma once

#include "base/json.hpp"
#include "expr/evaluate.hpp"
#include "program/program.hpp"

namespace precast::tune {

Json number_json(const Expr& e, const expr::Values& values);
Json steps_json(const Variant& variant, const expr::Values& values);
Json temporaries_json(const std::vector<Temporary>& temporaries, const expr::Values& values);
Json kernel_json(const Kernel& kernel);

}  // namespace precast::tune
