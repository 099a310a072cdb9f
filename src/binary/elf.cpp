#include "binary/elf.hpp"

namespace precast::binary {

std::string_view bytes_at(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset)
    throw MalformedImage("it is cut short");
  return bytes.substr(offset, size);
}

Elf::Elf(std::string_view image) : header_(read_at<Elf64_Ehdr>(image, 0)) {
  if (!image.starts_with(ELFMAG) || header_.e_ident[EI_CLASS] != ELFCLASS64) {
    throw MalformedImage("it is not a 64-bit ELF file");
  }
  bytes_at(image, header_.e_phoff, header_.e_phnum * sizeof(Elf64_Phdr));
  const std::string_view table =
      bytes_at(image, header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr));
  for (size_t i = 0; i < header_.e_shnum; ++i) {
    const auto section = read_at<Elf64_Shdr>(table, i * sizeof(Elf64_Shdr));
    // NVIDIA has section types of its own that, like SHT_NOBITS, take no room in the file.
    const bool may_be_absent =
        section.sh_type == SHT_NOBITS ||
        (section.sh_type >= SHT_LOPROC && (section.sh_flags & SHF_WRITE) != 0);
    sections_.push_back(
        {{}, section, may_be_absent ? "" : bytes_at(image, section.sh_offset, section.sh_size)});
  }
  for (Section& section : sections_) {
    section.name = string_at(header_.e_shstrndx, section.header.sh_name);
  }
}

const Section* Elf::find(std::string_view name) const {
  for (const Section& section : sections_) {
    if (section.name == name) return &section;
  }
  return nullptr;
}

std::string_view Elf::symbol_name(uint32_t index) const {
  const Section* symbols = find(".symtab");
  if (symbols == nullptr) throw MalformedImage("it has no symbol table");
  return string_at(symbols->header.sh_link,
                   read_at<Elf64_Sym>(symbols->bytes, index * sizeof(Elf64_Sym)).st_name);
}

std::string_view Elf::string_at(size_t section, uint32_t offset) const {
  if (section >= sections_.size() || offset >= sections_[section].bytes.size()) {
    throw MalformedImage("a name lies outside its string table");
  }
  const std::string_view rest = sections_[section].bytes.substr(offset);
  return rest.substr(0, rest.find('\0'));
}

}  // namespace precast::binary
