#include "emit/c/kernel_table.hpp"

#include <set>
#include <unordered_set>

#include "base/files.hpp"

namespace precast::emit {
namespace {

constexpr size_t digest_digits = 24;

std::string short_digest(const Kernel& kernel) { return kernel.digest.substr(0, digest_digits); }
std::string image_symbol(const Kernel& kernel) { return "rt_image_" + short_digest(kernel); }

std::string image_path(const Kernel& kernel) {
  constexpr size_t longest_name = 64;
  std::string name = kernel.function.substr(0, longest_name);
  std::replace_if(name.begin(), name.end(), std::not_fn(is_identifier_character), '_');
  const bool is_amd = kernel.target->vendor == Target::Vendor::amd;
  const std::string_view binary_extension = is_amd ? "hsaco" : "cubin";
  return fmt::format("images/{}/{}.{}.{}", kernel.target->name, name, short_digest(kernel),
                     kernel.target->is_ptx() ? "ptx" : binary_extension);
}

std::string label_of(const fs::path& image) { return image.stem().extension().string().substr(1); }

// As with `.incbin`, a zero byte follows the image, because the driver reads PTX as a C string.
void write_array(const std::string& symbol, std::string_view image, CodeWriter& out) {
  constexpr size_t bytes_per_line = 32;
  out.line("RT_ALIGNED(64) static const unsigned char {}[] = {{", symbol);
  for (size_t at = 0; at < image.size(); at += bytes_per_line) {
    std::string line;
    for (const char byte : image.substr(at, bytes_per_line))
      line += std::to_string(static_cast<unsigned char>(byte)) + ",";
    out.line("{}", line);
  }
  out.line("0}};");
}

}  // namespace

std::string omission_macro(std::string_view target) {
  return fmt::format("PRECAST_OMIT_{}", target);
}

std::string images_as_arrays(const std::map<std::string, std::string>& files) {
  CodeWriter out;
  for (const auto& [name, bytes] : files) {
    if (is_image(name)) write_array("rt_image_" + label_of(name), bytes, out);
  }
  return out.text();
}

bool is_image(const std::string& path) {
  const fs::path place(path);
  return place.parent_path().parent_path().filename() == "images" && place.stem().has_extension();
}

std::map<std::string, std::string> with_numbered_images(std::map<std::string, std::string> files) {
  std::set<std::string, std::less<>> digests;
  for (const auto& [path, bytes] : files) {
    if (is_image(path)) digests.insert(label_of(path));
  }
  std::map<std::string_view, size_t> numbers;
  const auto numbered = [&](std::string_view text) {
    std::string result;
    for (size_t at = 0; at < text.size();) {
      const char last = text[at++];
      result += last;
      const auto digest =
          last == '_' || last == '.' ? digests.find(text.substr(at, digest_digits)) : digests.end();
      if (digest == digests.end()) continue;
      result += std::to_string(numbers.try_emplace(*digest, numbers.size()).first->second);
      at += digest_digits;
    }
    return result;
  };
  // The source is rewritten first, because the images are numbered in the order that it names them.
  std::map<std::string, std::string> result;
  for (const auto& [path, bytes] : files) {
    if (!is_image(path)) result[path] = path.ends_with(".cpp") ? numbered(bytes) : bytes;
  }
  for (auto& [path, bytes] : files) {
    if (is_image(path)) result[numbered(path)] = std::move(bytes);
  }
  return result;
}

KernelTable::KernelTable(const Library& library) : library_(library) {
  std::unordered_set<std::string_view> digests;
  for (const Kernel* kernel : kernels_of(library)) {
    if (indices_.emplace(row_of(*kernel), kernels_.size()).second) kernels_.push_back(kernel);
    if (digests.insert(kernel->digest).second) images_.push_back(kernel);
  }
}

std::string KernelTable::row_of(const Kernel& kernel) const {
  const Strings flags = kernel.launch_flags();
  const auto target = std::find(library_.targets.begin(), library_.targets.end(), kernel.target);
  return fmt::format("{{{}, {}, {}, {{{}}}, {{{}}}, {}, {}}},", image_symbol(kernel),
                     string_literal(kernel.function), target - library_.targets.begin(),
                     fmt::join(kernel.block, ", "), fmt::join(kernel.cluster, ", "),
                     kernel.shared_bytes, flags.empty() ? "0" : join(flags, " | "));
}

std::map<std::string, std::string> KernelTable::image_files() const {
  std::map<std::string, std::string> files;
  for (const Kernel* kernel : images_) files[image_path(*kernel)] = kernel->image;
  return files;
}

void KernelTable::write(Embedding embedding, CodeWriter& out) const {
  if (embedding == Embedding::assembler) {
    out.append("#ifdef RT_IMAGES_AS_ARRAYS\n#include \"precast-images.h\"\n#endif\n");
  }
  for (const Target* target : library_.targets) {
    CodeWriter absent;
    out.line("#ifndef {}", omission_macro(target->name));
    for (const Kernel* kernel : images_) {
      if (kernel->target != target) continue;
      absent.line("#define {} NULL", image_symbol(*kernel));
      if (embedding == Embedding::arrays) {
        write_array(image_symbol(*kernel), kernel->image, out);
      } else {
        out.line("RT_EMBED({}, {})", image_symbol(*kernel), string_literal(image_path(*kernel)));
      }
    }
    out.append("#else\n" + absent.text() + "#endif\n");
  }
  out.blank();
  out.open("static const RtKernel rt_kernels[] =");
  for (const Kernel* kernel : kernels_) out.line("{}", row_of(*kernel));
  out.close(";");
}

}  // namespace precast::emit
