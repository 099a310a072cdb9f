// Writes paths relative to root folders, such as the project and each entry of Python's search
// path. A result then means the same in another checkout and on another machine.
#pragma once

#include "base/json.hpp"
#include "base/strings.hpp"

namespace precast::cache {

class Roots {
 public:
  // Absolute paths, in an order that is the same everywhere.
  explicit Roots(Strings paths) : paths_(std::move(paths)) {}

  [[nodiscard]] size_t size() const { return paths_.size(); }
  // Both change every string and key, and each undoes the other.
  [[nodiscard]] Json portable(const Json& value) const;
  [[nodiscard]] Json local(const Json& value) const;

 private:
  Strings paths_;
};

}  // namespace precast::cache
