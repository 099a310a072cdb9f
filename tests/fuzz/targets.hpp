// Each target parses one input, checks the properties of the result, and returns a short summary.
// It refuses the input by throwing Error. Any other exception is a bug.
#pragma once

#include <stdexcept>
#include <string>

namespace precast::fuzz {

inline void require(bool holds, const std::string& property) {
  if (!holds) throw std::logic_error("this does not hold: " + property);
}

std::string expression(const std::string& input);
std::string signature(const std::string& input);
std::string whole_manifest(const std::string& input);
std::string cuda_declarations(const std::string& input);

std::string lock_file(const std::string& input);
std::string tuning_file(const std::string& input);
std::string outline_file(const std::string& input);
std::string frames(const std::string& input);

std::string gpu_image(const std::string& input);
std::string shared_library(const std::string& input);

std::string safetensors_file(const std::string& input);
std::string shard_index(const std::string& input);

}  // namespace precast::fuzz
