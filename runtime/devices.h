// Opens the driver once, queries each device once, and picks the target for a call.
#pragma once

#include "architectures.h"

#ifdef RT_USE_HIP
#include "hip_driver.h"
#else
#include "cuda_tensor_maps.h"
#endif

enum { RT_DRIVER_UNTRIED, RT_DRIVER_READY, RT_DRIVER_ABSENT };

static int rt_driver_state;
static RtProblem rt_driver_absence;
static RtDevice rt_devices[RT_MAX_DEVICES];
static bool rt_supports_pools[RT_MAX_DEVICES];  // valid once the device is known

// A missing driver is remembered, so a program that runs its fallbacks does not search the disk at
// each call.
RT_COLD int rt_open_driver_once(RtCall* call) {
  int status = RT_OK;
  if (RT_LOAD(&rt_driver_state) == RT_DRIVER_UNTRIED) {
    rt_lock();
    if (rt_driver_state == RT_DRIVER_UNTRIED) {
      status = rt_driver_open(call);
      if (status == RT_OK) RT_STORE(&rt_driver_state, RT_DRIVER_READY);
      if (status == RT_NO_DRIVER) {
        rt_driver_absence = call->problem;
        RT_STORE(&rt_driver_state, RT_DRIVER_ABSENT);
      }
    }
    rt_unlock();
  }
  if (RT_LOAD(&rt_driver_state) != RT_DRIVER_ABSENT) return status;
  call->problem = rt_driver_absence;
  return RT_NO_DRIVER;
}

RT_INLINE bool rt_target_runs_on(const RtTarget* target, int architecture) {
  switch (target->reach) {
    case RT_THIS_CHIP: return architecture == target->architecture;
    case RT_THIS_GENERATION: return rt_cubin_runs_on(target->architecture, architecture);
    default: return architecture >= target->architecture;
  }
}

RT_COLD int rt_learn_device(RtCall* call, RtDevice* device) {
  int status = RT_OK;
  rt_lock();
  if (device->is_known == 0) status = rt_driver_describe(call, device);
  if (device->is_known == 0 && status == RT_OK) {
    for (uint32_t i = 0; i < rt_library()->target_count; ++i) {
      if (rt_target_runs_on(&rt_library()->targets[i], device->architecture)) {
        device->targets |= 1U << i;
      }
    }
    rt_supports_pools[call->device] = rt_driver_supports_pools(call->device);
    RT_STORE(&device->is_known, 1);
  }
  rt_unlock();
  return status;
}

// Finds the stream's device and the most specific of `targets` that runs on it.
RT_HOT int rt_find_target(RtCall* call, uint32_t targets) {
  if (RT_UNLIKELY(RT_LOAD(&rt_driver_state) != RT_DRIVER_READY)) RT_TRY(rt_open_driver_once(call));
  RT_TRY(rt_driver_locate(call));
  if (RT_UNLIKELY(call->device >= RT_MAX_DEVICES)) {
    return rt_fail(call, RT_NO_CODE, "the stream's device", "is not among the first 64");
  }
  RtDevice* device = &rt_devices[call->device];
  if (RT_UNLIKELY(RT_LOAD(&device->is_known) == 0)) RT_TRY(rt_learn_device(call, device));
  const uint32_t usable = device->targets & targets;
  if (RT_UNLIKELY(usable == 0)) return rt_fail(call, RT_NO_CODE, NULL, NULL);
  call->target = (uint32_t)RT_TRAILING_ZEROS(usable);
  call->shared_memory = device->shared_bytes;
  return RT_OK;
}
