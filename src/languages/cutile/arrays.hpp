// A cuTile array as a CallArgument. It is a named tuple, so the exporters choose and guard the
// hints of its pointer, sizes and strides as they do for any other argument.
#pragma once

#include "languages/call.hpp"

namespace precast::languages::cutile {

struct Array {
  const CallArgument& base;
  const Arguments& shape;
  const Arguments& strides;
  std::string alias_group;
  bool may_overlap_itself;
};

// Returns nothing if the argument is not an array. The result refers to the argument.
std::optional<Array> array_in(const CallArgument& argument);

// Whether it comes from `{ array = ... }` in a manifest's `bind`.
bool is_bound_array(const CallArgument& argument);
// Completes such an argument. It becomes None if its pointer is None. Throws Error.
CallArgument complete_array(CallArgument bound, const Program& program);

}  // namespace precast::languages::cutile
