#include "tune/kernel_shares.hpp"

#include "base/strings.hpp"

namespace precast::tune {
namespace {

double least_microseconds(const KernelWork& work, const expr::Values& values,
                          const Roofline& roofline) {
  const auto amount = [&](const Expr& e) {
    const expr::Evaluation result = expr::evaluate(e, values);
    return result.fault.empty() ? std::get<double>(result.value) : 0;
  };
  return 1e6 * std::max(amount(work.bytes) / roofline.bytes_per_second,
                        amount(work.flops) / roofline.flops_per_second);
}

}  // namespace

std::vector<messages::tune::KernelShare> kernel_shares(
    const Variant& variant, const expr::Values& values,
    const std::map<std::string, double>& microseconds, const Roofline& roofline) {
  std::vector<messages::tune::KernelShare> shares;
  double total = 0;
  for (const Launch* launch : launches_of(variant)) {
    const auto time = microseconds.find(launch->kernel->function);
    if (time == microseconds.end() || time->second <= 0) continue;
    auto share = std::ranges::find(shares, time->first, &messages::tune::KernelShare::name);
    if (share == shares.end()) {
      share = shares.insert(share, {.name = time->first, .device_us = time->second});
      total += time->second;
    }
    ++share->launches;
    if (launch->work == nullptr) continue;
    share->of_roofline = share->of_roofline.value_or(0) +
                         least_microseconds(*launch->work, values, roofline) / time->second;
    for (const std::string& line : launch->work->lines) {
      if (!contains(share->lines, line)) share->lines.push_back(line);
    }
  }
  for (messages::tune::KernelShare& share : shares) share.of_call = share.device_us / total;
  std::ranges::stable_sort(shares, std::greater(), &messages::tune::KernelShare::device_us);
  return shares;
}

}  // namespace precast::tune
