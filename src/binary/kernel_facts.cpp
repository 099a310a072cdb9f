#include "binary/kernel_facts.hpp"

namespace precast::binary {

KernelFacts read_kernel_facts(std::string_view image, std::string_view function) {
  const Elf elf(image);
  switch (elf.header().e_machine) {
    case EM_CUDA: return read_cubin(elf, function);
    case EM_AMDGPU: return read_hsaco(elf, function);
    default: throw MalformedImage("it is not GPU code");
  }
}

}  // namespace precast::binary
