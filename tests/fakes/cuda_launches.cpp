// Libraries, kernels and launches.
#include "base/hash.hpp"
#include "cuda_state.hpp"

struct CUkern_st {
  std::string name;
  precast::binary::KernelFacts facts;
  const std::string* image;
  std::string image_digest;
  std::array<int, fake::devices.size()> dynamic_shared_bytes{};
  std::array<bool, fake::devices.size()> allows_large_clusters{};
};

struct CUlib_st {
  std::string image;
  std::map<std::string, CUkern_st> kernels{};
};

namespace {

// For PTX, only the target is read.
precast::binary::KernelFacts facts_of(const std::string& image, const std::string& name) {
  if (image.starts_with(ELFMAG)) return precast::binary::read_kernel_facts(image, name);
  const std::string directive = ".target sm_";
  return {"compute_" +
          std::to_string(std::stoi(image.substr(image.find(directive) + directive.size())))};
}

bool runs_on(const std::string& code, const fake::Device& device) {
  const int built_for = std::stoi(code.substr(code.find('_') + 1));
  if (code.starts_with("compute")) return device.architecture >= built_for;
  if (code.ends_with('a') || device.is_tegra) return device.architecture == built_for;
  return device.architecture >= built_for && device.architecture / 10 == built_for / 10;
}

// As in cuda_occupancy.h. Each quarter of a multiprocessor has its own registers, for its warps.
bool has_registers_for(unsigned registers, unsigned threads) {
  const unsigned warps_in_quarter = ((threads + 31) / 32 + 3) / 4;
  const unsigned for_warp = (registers * 32 + 255) / 256 * 256;
  return warps_in_quarter * for_warp <= 16384;
}

fake::Json attributes_of(const CUlaunchConfig& config) {
  fake::Json attributes = fake::Json::object();
  for (unsigned i = 0; i < config.numAttrs; ++i) {
    const CUlaunchAttributeValue& value = config.attrs[i].value;
    switch (config.attrs[i].id) {
      case CU_LAUNCH_ATTRIBUTE_COOPERATIVE: attributes["cooperative"] = value.cooperative; break;
      case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
        attributes["dependent"] = value.programmaticStreamSerializationAllowed;
        break;
      case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        attributes["cluster"] = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
        break;
      default: break;
    }
  }
  return attributes;
}

CUresult launch(const CUlaunchConfig& config, CUfunction function, void** parameters) {
  constexpr int default_shared_bytes = 48 * 1024;
  const CUkern_st& kernel = *reinterpret_cast<CUkernel>(function);
  CUcontext context = fake::context_of(config.hStream);
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  const auto device = static_cast<size_t>(context->device);
  if (!runs_on(kernel.facts.architecture, fake::devices.at(device))) {
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  }
  const unsigned threads = config.blockDimX * config.blockDimY * config.blockDimZ;
  const unsigned required_threads = kernel.facts.is_tile_kernel ? 1 : kernel.facts.required_threads;
  if (config.gridDimX == 0 || config.gridDimX > INT32_MAX || config.gridDimY == 0 ||
      config.gridDimY > UINT16_MAX || config.gridDimZ == 0 || config.gridDimZ > UINT16_MAX ||
      (required_threads != 0 && threads != required_threads) ||
      static_cast<int>(config.sharedMemBytes) >
          std::max(default_shared_bytes, kernel.dynamic_shared_bytes.at(device))) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  if (!has_registers_for(kernel.facts.registers, threads))
    return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  const std::vector<std::string> arguments = fake::read_arguments(kernel.facts, parameters);
  fake::record({{"kind", "launch"},
                {"function", kernel.name},
                {"sha256", kernel.image_digest},
                {"code", kernel.facts.architecture},
                {"device", device},
                {"stream", reinterpret_cast<uintptr_t>(config.hStream)},
                {"grid", {config.gridDimX, config.gridDimY, config.gridDimZ}},
                {"threads", threads},
                {"shared_bytes", config.sharedMemBytes},
                {"allowed_shared_bytes", kernel.dynamic_shared_bytes.at(device)},
                {"allows_large_clusters", kernel.allows_large_clusters.at(device)},
                {"attributes", attributes_of(config)},
                {"arguments", fake::in_hexadecimal(arguments)}});
  fake::take_time(config.gridDimX * config.gridDimY, threads, arguments);
  fake::enqueue(config.hStream, [name = kernel.name, arguments, blocks = config.gridDimX] {
    fake::imitate_kernel(name, arguments, blocks);
  });
  return CUDA_SUCCESS;
}

}  // namespace

CUresult cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option* /*options*/,
                           void** /*values*/, unsigned /*count*/,
                           CUlibraryOption* /*library_options*/, void** /*library_values*/,
                           unsigned /*library_count*/) {
  FAKE_MAY_FAIL(CUresult);
  FAKE_MAY_REJECT(CUresult, fake::copy_of_image(image));
  *library = new CUlib_st{fake::copy_of_image(image)};
  fake::record({{"kind", "load"}, {"bytes", (*library)->image.size()}});
  return CUDA_SUCCESS;
}

CUresult cuLibraryUnload(CUlibrary library) {
  delete library;
  fake::record({{"kind", "unload"}});
  return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  FAKE_MAY_FAIL(CUresult);
  FAKE_MAY_REJECT(CUresult, library->image);
  try {
    *kernel = &library->kernels
                   .try_emplace(name, CUkern_st{name, facts_of(library->image, name),
                                                &library->image, precast::sha256(library->image)})
                   .first->second;
  } catch (const precast::binary::MalformedImage&) {
    return CUDA_ERROR_NOT_FOUND;
  }
  return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  CUcontext context = fake::current_context();
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  FAKE_MAY_REJECT(CUresult, *kernel->image);
  *function = reinterpret_cast<CUfunction>(kernel);
  const fake::Device& device = fake::devices.at(static_cast<size_t>(context->device));
  return runs_on(kernel->facts.architecture, device) ? CUDA_SUCCESS : CUDA_ERROR_NO_BINARY_FOR_GPU;
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                              CUdevice device) {
  const auto index = static_cast<size_t>(device);
  if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)
    kernel->allows_large_clusters.at(index) = value != 0;
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return CUDA_SUCCESS;
  if (value > fake::devices.at(index).shared_bytes) return CUDA_ERROR_INVALID_VALUE;
  kernel->dynamic_shared_bytes.at(index) = value;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,
                        void** parameters, void** /*extra*/) {
  FAKE_MAY_FAIL(CUresult);
  return launch({x, y, z, block_x, block_y, block_z, shared_bytes, stream, nullptr, 0}, function,
                parameters);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** parameters,
                          void** /*extra*/) {
  FAKE_MAY_FAIL(CUresult);
  return launch(*config, function, parameters);
}
