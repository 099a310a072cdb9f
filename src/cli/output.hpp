#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/strings.hpp"

namespace precast::cli {

void print_line(const std::string& line);
void print_json(const Json& json);
// Columns are aligned, and the last is left ragged.
void print_table(const std::vector<Strings>& rows, size_t indent);
Json error_json(const Error& error);

}  // namespace precast::cli
