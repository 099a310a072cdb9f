#pragma once

#include <string>

namespace precast::emit {

// Whether C, C++, a common macro or the generated interface already uses the name.
bool is_taken_name(const std::string& name);

}  // namespace precast::emit
