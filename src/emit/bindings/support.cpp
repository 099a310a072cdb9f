#include "emit/bindings/support.hpp"

#include "base/installation.hpp"

namespace precast::bindings {

std::string support_file(const std::string& path, const Library& library) {
  std::string text = read_file(resource_folder("bindings") / path);
  text = replace_all(std::move(text), "@lib@", library.name);
  text = replace_all(std::move(text), "@LIB@", to_upper(library.name));
  return replace_all(std::move(text), "@abi@", std::to_string(library.abi_version));
}

std::string pasted_headers(const Strings& paths) {
  std::string text;
  for (const std::string& path : paths) {
    for (const std::string& line : split(read_file(resource_folder("bindings") / path), '\n')) {
      if (line != "#pragma once" && !line.starts_with("#include \"")) text += line + "\n";
    }
  }
  return text;
}

std::string line_comment(std::string_view marker, const Strings& lines) {
  std::string comment;
  for (std::string line : lines) {
    std::replace_if(
        line.begin(), line.end(),
        [](char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7f' || c == '\\'; },
        '_');
    comment += std::string(marker) + (line.empty() ? "" : " ") + line + "\n";
  }
  return comment;
}

std::vector<const DataType*> opaque_elements() {
  std::vector<const DataType*> types;
  for (const std::string& name : data_type_names()) {
    if (data_type(name)->c_name.empty()) types.push_back(data_type(name));
  }
  return types;
}

}  // namespace precast::bindings
