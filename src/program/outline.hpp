// The outline is the summary of a library that `precast test` needs: the guard of each variant, and
// the kernels that it launches.
//
// A vendored tree stores it as a file, because its tests run on machines that cannot compile
// kernels.
#pragma once

#include "base/json.hpp"
#include "program/program.hpp"

namespace precast {

struct Route {
  std::string name;
  Exprs guard{};
  Exprs needs{};  // if one of these is false, the call returns "invalid argument"
  std::vector<std::array<Expr, 3>> grids{};
  Strings images{};  // the first digits of each launched binary's digest
  bool is_refusal = false;
};

struct EntryOutline {
  Program program;  // with no variants
  std::map<const Target*, std::vector<Route>> routes{};
};

struct Outline {
  std::vector<EntryOutline> entries{};
  Json recipes = Json::object();  // by image, for the kernels that can run on the CPU
};

constexpr std::string_view outline_name = "precast-outline.json";

Outline outline_of(const Library& library);
std::string outline_text(const Outline& outline, const Strings& banner);
// Throws Error if it is damaged, or of a newer version.
Outline parse_outline(const std::string& text, const std::string& file);

}  // namespace precast
