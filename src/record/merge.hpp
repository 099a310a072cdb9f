// Merges what `precast record` would write now into a table that the user may have changed.
//
// It is a three-way merge. A value is replaced or removed only if it is still what was written
// before, and a key that the user has deleted stays deleted. Tables are merged key by key, and the
// lists at the top of the table item by item.
#pragma once

#include "record/toml_text.hpp"

namespace precast::record {

bool are_equal(const manifest::Node& first, const manifest::Node& second);

// `before` and `now` are the keys of the table, as TOML. Returns the dotted name of each key whose
// value is the user's and differs from `now`. Throws Error.
Strings merge_table(TomlText& text, const KeyPath& table, const std::string& before,
                    const std::string& now);

}  // namespace precast::record
