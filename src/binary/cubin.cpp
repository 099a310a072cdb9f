// Reads a cubin. `cuobjdump -elf` prints the names of the attribute numbers used here.
#include <fmt/format.h>

#include <map>

#include "binary/kernel_facts.hpp"

namespace precast::binary {
namespace {

constexpr uint8_t attribute_most_threads = 0x05;
constexpr uint8_t attribute_param_cbank = 0x0a;
constexpr uint8_t attribute_required_threads = 0x10;
constexpr uint8_t attribute_parameter = 0x17;
constexpr uint8_t attribute_register_count = 0x2f;
constexpr uint8_t attribute_blocks_per_cluster = 0x3d;
constexpr uint8_t attribute_large_parameter = 0x45;  // once parameters pass 4 KB
constexpr uint8_t compat_accelerator_target = 0x09;

struct Attribute {
  uint8_t id;
  std::string_view payload;
};

// Each record is a format, an id, and two bytes that are its value or the length of its value.
std::vector<Attribute> attributes_of(const Section* section) {
  constexpr uint8_t format_sized = 4;
  std::vector<Attribute> attributes;
  const std::string_view bytes = section != nullptr ? section->bytes : "";
  for (size_t at = 0; at < bytes.size();) {
    const bool is_sized = read_at<uint8_t>(bytes, at) == format_sized;
    const size_t size = is_sized ? read_at<uint16_t>(bytes, at + 2) : 0;
    attributes.push_back({read_at<uint8_t>(bytes, at + 1),
                          is_sized ? bytes_at(bytes, at + 4, size) : bytes_at(bytes, at + 2, 2)});
    at += 4 + size;
  }
  return attributes;
}

// Version 8 of the format moved the architecture's number inside the flags. CUDA 13 moved the `a`
// suffix from the flags to a section.
std::string architecture_of(const Elf& elf) {
  const uint32_t flags = elf.header().e_flags;
  const bool is_old_format = elf.header().e_ident[EI_ABIVERSION] < 8;
  bool is_specific = (flags & (is_old_format ? 0x800U : 0x8U)) != 0;
  for (const Attribute& attribute : attributes_of(elf.find(".nv.compat"))) {
    if (attribute.id == compat_accelerator_target) {
      is_specific = read_at<uint8_t>(attribute.payload, 0) != 0;
    }
  }
  return fmt::format("sm_{}{}", (is_old_format ? flags : flags >> 8U) & 0xffU,
                     is_specific ? "a" : "");
}

bool has_symbol(const Elf& elf, std::string_view name) {
  const Section* names = elf.find(".strtab");
  return names != nullptr && names->bytes.find(name) != std::string_view::npos;
}

uint32_t product_of_three(std::string_view payload) {
  return read_at<uint32_t>(payload, 0) * read_at<uint32_t>(payload, 4) *
         read_at<uint32_t>(payload, 8);
}

}  // namespace

std::vector<std::string> functions_of_cubin(const Elf& elf) {
  constexpr std::string_view prefix = ".nv.info.";
  std::vector<std::string> names;
  for (const Section& section : elf.sections()) {
    if (section.name.starts_with(prefix)) names.emplace_back(section.name.substr(prefix.size()));
  }
  return names;
}

KernelFacts read_cubin(const Elf& elf, std::string_view function) {
  const Section* info = elf.find(fmt::format(".nv.info.{}", function));
  if (info == nullptr) throw MalformedImage(fmt::format("it has no kernel `{}`", function));

  KernelFacts facts{architecture_of(elf)};
  facts.is_tile_kernel = has_symbol(elf, "___NV_TILE_LAUNCH_META_DATA___");
  std::map<uint16_t, ParameterSlot> by_ordinal;
  for (const auto& [id, payload] : attributes_of(info)) {
    if (id == attribute_parameter || id == attribute_large_parameter) {
      const auto packed = read_at<uint32_t>(payload, 8);
      by_ordinal[read_at<uint16_t>(payload, 4)] = {
          read_at<uint16_t>(payload, 6),
          id == attribute_parameter ? packed >> 18U : packed & 0xffffU};
    }
    if (id == attribute_param_cbank) facts.parameter_base = read_at<uint16_t>(payload, 4);
    if (id == attribute_required_threads) facts.required_threads = product_of_three(payload);
    if (id == attribute_most_threads) facts.most_threads = product_of_three(payload);
    if (id == attribute_blocks_per_cluster) {
      facts.cluster_blocks = product_of_three(payload);
      facts.cluster = read_at<std::array<uint32_t, 3>>(payload, 0);
    }
  }
  if (const Section* shared = elf.find(fmt::format(".nv.shared.{}", function))) {
    // From sm_90 on, the section includes 1 KiB that the system reserves. Limits do not count it.
    const uint64_t reserved = facts.architecture.starts_with("sm_8") ? 0 : 1024;
    facts.static_shared_bytes =
        static_cast<uint32_t>(std::max(shared->header.sh_size, reserved) - reserved);
  }
  for (const auto& [ordinal, slot] : by_ordinal) {
    if (ordinal != facts.parameters.size()) throw MalformedImage("its parameter list has a gap");
    facts.parameters.push_back(slot);
  }
  for (const auto& [id, payload] : attributes_of(elf.find(".nv.info"))) {
    if (id == attribute_register_count &&
        elf.symbol_name(read_at<uint32_t>(payload, 0)) == function) {
      facts.registers = read_at<uint32_t>(payload, 4);
    }
  }
  return facts;
}

}  // namespace precast::binary
