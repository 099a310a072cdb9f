// What a test must know of a library: which calls take which variant, and what each one launches.
//
// A vendored tree keeps it as a file, since its tests run where nothing can be compiled again.
#pragma once

#include "base/json.hpp"
#include "program/program.hpp"

namespace precast {

struct Route {
  std::string name;
  Exprs guard{};
  Exprs needs{};  // without which a call that takes it is an invalid argument
  std::vector<std::array<Expr, 3>> grids{};
  Strings images{};  // by the start of their digests
  bool is_refusal = false;
};

struct EntryOutline {
  Program program;  // with no variants
  std::map<const Target*, std::vector<Route>> routes{};
};

struct Outline {
  std::vector<EntryOutline> entries{};
  Json recipes = Json::object();  // by image, for those that can be interpreted
};

constexpr std::string_view outline_name = "precast-outline.json";

Outline outline_of(const Library& library);
std::string outline_text(const Outline& outline, const Strings& banner);
// Throws Error if it is damaged, or of a newer version.
Outline parse_outline(const std::string& text, const std::string& file);

}  // namespace precast
