#include "check/devices.hpp"

namespace precast::check {

worker::Settings running_settings(worker::Settings settings, DeviceKind kind) {
  settings.python.uses_gpu = kind == DeviceKind::gpu;
  return settings;
}

Gpu find_gpu(worker::Pool& pool) {
  const Json reply = pool.ask({{"job", "test.device"}, {"runs_on", "gpu"}});
  if (reply.contains("error")) {
    const Json& error = reply["error"];
    throw machine_lacks(error.at("message"), error.value("hint", ""), error.value("details", ""));
  }
  return {reply.at("name"),
          {.name = "",
           .vendor = reply.at("is_amd") ? Target::Vendor::amd : Target::Vendor::nvidia,
           .architecture = reply.at("architecture"),
           .reach = Target::Reach::this_chip,
           .shared_bytes = reply.at("shared_bytes"),
           .card = "",
           .sm_count = reply.at("sm_count")}};
}

Target simulated_device_for(const Target& target) {
  constexpr int later_than_any_cubin = 990;
  Target chip = target;
  if (target.is_ptx()) chip.architecture = later_than_any_cubin;
  return chip;
}

expr::Values facts_of(const Target& chip) {
  return {{device_sm_count().text(), int64_t{chip.sm_count}},
          {device_shared_memory().text(), int64_t{chip.shared_bytes}}};
}

}  // namespace precast::check
