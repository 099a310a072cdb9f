#include "emit/kernel_table.hpp"

namespace precast::emit {
namespace {

constexpr size_t digest_digits = 24;

std::string image_symbol(const Kernel& kernel) {
  return "rt_image_" + kernel.digest.substr(0, digest_digits);
}

std::string image_path(const Kernel& kernel) {
  const bool is_amd = kernel.target->vendor == Target::Vendor::amd;
  const std::string_view binary_extension = is_amd ? "hsaco" : "cubin";
  return fmt::format("images/{}/{}.{}", kernel.target->name, kernel.digest.substr(0, digest_digits),
                     kernel.target->is_ptx() ? "ptx" : binary_extension);
}

// Either way a zero follows, since PTX is read as a C string.
void write_array(const Kernel& kernel, CodeWriter& out) {
  constexpr size_t bytes_per_line = 32;
  out.line("RT_ALIGNED(64) static const unsigned char {}[] = {{", image_symbol(kernel));
  for (size_t at = 0; at < kernel.image.size(); at += bytes_per_line) {
    std::string line;
    for (const char byte : std::string_view(kernel.image).substr(at, bytes_per_line)) {
      line += std::to_string(static_cast<unsigned char>(byte)) + ",";
    }
    out.line("{}", line);
  }
  out.line("0}};");
}

}  // namespace

KernelTable::KernelTable(const Library& library) : library_(library) {
  for (const Program& program : library.programs) {
    for (const auto& [target, variants] : program.variants) {
      for (const Variant& variant : variants) {
        for (const Launch* launch : launches_of(variant)) {
          const Kernel& kernel = *launch->kernel;
          if (indices_.emplace(row_of(kernel), kernels_.size()).second) kernels_.push_back(&kernel);
          images_.emplace(kernel.digest, &kernel);
        }
      }
    }
  }
}

std::string KernelTable::row_of(const Kernel& kernel) const {
  Strings flags;
  if (kernel.is_cooperative) flags.emplace_back("RT_COOPERATIVE");
  if (kernel.is_dependent_launch) flags.emplace_back("RT_DEPENDENT_LAUNCH");
  if (kernel.cluster != std::array<uint32_t, 3>{1, 1, 1}) flags.emplace_back("RT_CLUSTERED");
  const auto target = std::find(library_.targets.begin(), library_.targets.end(), kernel.target);
  return fmt::format("{{{}, {}, {}, {{{}}}, {{{}}}, {}, {}}},", image_symbol(kernel),
                     string_literal(kernel.function), target - library_.targets.begin(),
                     fmt::join(kernel.block, ", "), fmt::join(kernel.cluster, ", "),
                     kernel.shared_bytes, flags.empty() ? "0" : join(flags, " | "));
}

std::map<std::string, std::string> KernelTable::image_files() const {
  std::map<std::string, std::string> files;
  for (const auto& [digest, kernel] : images_) files[image_path(*kernel)] = kernel->image;
  return files;
}

void KernelTable::write(Embedding embedding, CodeWriter& out) const {
  for (const auto& [digest, kernel] : images_) {
    if (embedding == Embedding::arrays) {
      write_array(*kernel, out);
    } else {
      out.line("RT_EMBED({}, {})", image_symbol(*kernel), string_literal(image_path(*kernel)));
    }
  }
  out.blank();
  out.open("static const RtKernel rt_kernels[] =");
  for (const Kernel* kernel : kernels_) out.line("{}", row_of(*kernel));
  out.close(";");
}

}  // namespace precast::emit
