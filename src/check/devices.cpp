#include "check/devices.hpp"

#include "messages/check.hpp"

namespace precast::check {

worker::Settings running_settings(worker::Settings settings, DeviceKind kind) {
  settings.python.uses_gpu = kind == DeviceKind::gpu;
  return settings;
}

Gpu find_gpu(worker::Pool& pool) {
  const worker::Answer answer = pool.ask(worker::make_request(messages::check::DescribeGpu{}));
  if (const messages::Problem* problem = answer.problem())
    throw machine_lacks(problem->message, problem->hint, problem->details);
  const auto& gpu = answer.result<messages::check::Gpu>();
  return {gpu.name,
          {.name = "",
           .vendor = gpu.is_amd ? Target::Vendor::amd : Target::Vendor::nvidia,
           .architecture = gpu.architecture,
           .reach = Target::Reach::this_chip,
           .shared_bytes = gpu.shared_bytes,
           .card = "",
           .sm_count = gpu.sm_count}};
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
