#pragma once

#include <string>
#include <vector>

#include "cli/commands.hpp"

namespace precast::cli {

void print_line(const std::string& line);
void print_json(const Json& json);
// Columns are aligned, and the last is left ragged.
void print_table(const std::vector<Strings>& rows, size_t indent);
Json error_json(const Error& error);

// Reports the problems, and then all outcomes: in `data`, as a table if asked for, and as JUnit.
ExitStatus conclude(const Context& context, std::string_view command,
                    const build::Outcomes& outcomes, Json data, bool shows_table);

}  // namespace precast::cli
