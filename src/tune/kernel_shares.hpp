// For `precast bench`: how the time of one call divides among its kernels.
#pragma once

#include "expr/evaluate.hpp"
#include "messages/tune.hpp"
#include "program/program.hpp"

namespace precast::tune {

struct Roofline {
  double bytes_per_second = 0;
  double flops_per_second = 0;
};

// `microseconds` has the time of each kernel in one call, by its name, and may have other kernels
// too. The slowest comes first in the result.
std::vector<messages::tune::KernelShare> kernel_shares(
    const Variant& variant, const expr::Values& values,
    const std::map<std::string, double>& microseconds, const Roofline& roofline);

}  // namespace precast::tune
