#include "binary/shared_library.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace precast::binary {
namespace {

// A fat binary is a header and entries, each with a header of its own that is never compressed.
void add_nvidia_architectures(std::string_view section, std::set<std::string>& names) {
  constexpr uint32_t magic = 0xBA55ED50;
  constexpr uint16_t ptx_kind = 1;
  constexpr uint64_t this_chip_only = 0x100000;
  constexpr size_t alignment = 8;
  for (uint64_t start = 0; start + alignment <= section.size();) {
    if (read_at<uint32_t>(section, start) != magic) {
      start += alignment;
      continue;
    }
    const uint64_t first =
        start + std::max<uint64_t>(read_at<uint16_t>(section, start + 6), alignment);
    std::string_view entries = bytes_at(section, first, read_at<uint64_t>(section, start + 8));
    start = (first + entries.size() + alignment - 1) / alignment * alignment;
    while (!entries.empty()) {
      names.insert(fmt::format("{}_{}{}",
                               read_at<uint16_t>(entries, 0) == ptx_kind ? "compute" : "sm",
                               read_at<uint32_t>(entries, 28),
                               (read_at<uint64_t>(entries, 40) & this_chip_only) != 0 ? "a" : ""));
      const uint64_t header_bytes = std::max<uint64_t>(read_at<uint32_t>(entries, 4), alignment);
      entries.remove_prefix(header_bytes +
                            bytes_at(entries, header_bytes, read_at<uint64_t>(entries, 8)).size());
    }
  }
}

void add_amd_architectures(std::string_view section, std::set<std::string>& names) {
  constexpr std::string_view triple = "amdgcn-amd-amdhsa--";
  for (size_t at = section.find(triple); at != std::string_view::npos;
       at = section.find(triple, at + 1)) {
    const std::string_view rest = section.substr(at + triple.size());
    if (rest.starts_with("gfx"))
      names.emplace(rest.substr(0, rest.find_first_not_of("0123456789abcdef", 3)));
  }
}

// Reads the constant that a function returns. The code may set up a frame pointer or a landing pad.
std::optional<int32_t> returned_on_x86(std::string_view code) {
  using namespace std::string_view_literals;
  const auto skip = [&](std::string_view bytes) {
    const bool is_there = code.starts_with(bytes);
    if (is_there) code.remove_prefix(bytes.size());
    return is_there;
  };
  skip("\xf3\x0f\x1e\xfa"sv);  // endbr64
  skip("\x55\x48\x89\xe5"sv);  // push rbp; mov rbp, rsp
  int32_t value = 0;
  if (skip("\xb8"sv)) {  // mov eax, value
    value = read_at<int32_t>(code, 0);
    code.remove_prefix(sizeof value);
  } else if (!skip("\x31\xc0"sv)) {  // xor eax, eax
    return std::nullopt;
  }
  skip("]"sv);  // pop rbp
  return skip("\xc3"sv) ? std::optional(value) : std::nullopt;
}

std::optional<int32_t> returned_on_arm(std::string_view code) {
  constexpr uint32_t landing_pad = 0xd503245f;
  constexpr uint32_t return_instruction = 0xd65f03c0;
  constexpr uint32_t move_to_w0 = 0x52800000;
  constexpr uint32_t immediate = 0xffffU << 5U;
  const size_t at = read_at<uint32_t>(code, 0) == landing_pad ? 4 : 0;
  const auto move = read_at<uint32_t>(code, at);
  if ((move & ~immediate) != move_to_w0 || read_at<uint32_t>(code, at + 4) != return_instruction)
    return std::nullopt;
  return static_cast<int32_t>((move & immediate) >> 5U);
}

}  // namespace

SharedLibrary::SharedLibrary(std::string_view image) : elf_(image) {
  if (elf_.header().e_type != ET_DYN) throw MalformedImage("it is not a shared library");
}

std::set<std::string> SharedLibrary::architectures() const {
  std::set<std::string> names;
  if (const Section* section = elf_.find(".nv_fatbin"))
    add_nvidia_architectures(section->bytes, names);
  if (const Section* section = elf_.find(".hip_fatbin"))
    add_amd_architectures(section->bytes, names);
  return names;
}

std::optional<Elf64_Sym> SharedLibrary::find(std::string_view name) const {
  const Section* table = elf_.find(".dynsym");
  for (size_t at = 0; table != nullptr && at < table->bytes.size(); at += sizeof(Elf64_Sym)) {
    const auto symbol = read_at<Elf64_Sym>(table->bytes, at);
    const bool is_exported =
        symbol.st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) != STB_LOCAL;
    if (is_exported && elf_.string_at(table->header.sh_link, symbol.st_name) == name) return symbol;
  }
  return std::nullopt;
}

std::optional<int32_t> SharedLibrary::constant(std::string_view name) const {
  const std::optional<Elf64_Sym> symbol = find(name);
  if (!symbol || symbol->st_shndx >= elf_.sections().size()) return std::nullopt;
  const Section& section = elf_.sections()[symbol->st_shndx];
  if (section.header.sh_type == SHT_NOBITS) return 0;
  const std::string_view bytes =
      bytes_at(section.bytes, symbol->st_value - section.header.sh_addr, symbol->st_size);
  if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) return read_at<int32_t>(bytes, 0);
  return elf_.header().e_machine == EM_AARCH64 ? returned_on_arm(bytes) : returned_on_x86(bytes);
}

}  // namespace precast::binary
