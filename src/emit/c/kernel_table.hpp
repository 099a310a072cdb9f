// The distinct kernels of a library, numbered, and the images that hold them.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "emit/c/code.hpp"

namespace precast::emit {

enum class Embedding {
  assembler,  // `.incbin` of files beside the source, which costs the compiler no time
  arrays,     // for a source file that must stand alone
};

// If this macro is defined while a library's source is compiled, the target is left out.
std::string omission_macro(std::string_view target);

// Writes the images among these files as precast-images.h, for a compiler that has no `.incbin`.
std::string images_as_arrays(const std::map<std::string, std::string>& files);

bool is_image(const std::string& path);

// The same files, with a number in place of each image's hash. The code then stays as it is when
// only a kernel's body changes.
std::map<std::string, std::string> with_numbered_images(std::map<std::string, std::string> files);

class KernelTable {
 public:
  explicit KernelTable(const Library& library);

  [[nodiscard]] size_t size() const { return kernels_.size(); }
  [[nodiscard]] size_t index_of(const Kernel& kernel) const { return indices_.at(row_of(kernel)); }
  // The images by path. A path includes the image's hash, so equal sources embed equal bytes.
  [[nodiscard]] std::map<std::string, std::string> image_files() const;

  // Defines `rt_kernels`.
  void write(Embedding embedding, CodeWriter& out) const;

 private:
  [[nodiscard]] std::string row_of(const Kernel& kernel) const;

  const Library& library_;
  std::vector<const Kernel*> kernels_;
  std::unordered_map<std::string, size_t> indices_;
  // In the order of first use, which does not change when a kernel's body is edited.
  std::vector<const Kernel*> images_;
};

}  // namespace precast::emit
