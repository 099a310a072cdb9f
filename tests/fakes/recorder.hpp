// The code that the fake drivers share: a log of the calls that they get, and errors on demand.
//
// A test drives it through the `fake_` functions of recorder.cpp, which each fake exports.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "binary/kernel_facts.hpp"

namespace fake {

using precast::Json;

void record(Json event);
// Returns the error that a test asked this function to return once, or 0.
int injected_error(const char* function);
// Returns the error with which a test asked this function to reject this image, or 0.
int rejection_of(const char* function, const std::string& image);
bool supports_pools();

// The driver is not told an image's length, so this reads it from the image's headers.
std::string copy_of_image(const void* image);
// Returns the bytes of each argument, with the sizes that the kernel's binary declares.
std::vector<std::string> read_arguments(const precast::binary::KernelFacts& facts,
                                        void** parameters);
Json in_hexadecimal(const std::vector<std::string>& arguments);

}  // namespace fake

#define FAKE_MAY_REJECT(Status, image) \
  if (const int code = fake::rejection_of(__func__, image)) return static_cast<Status>(code)
#define FAKE_MAY_FAIL(Status) \
  if (const int code = fake::injected_error(__func__)) return static_cast<Status>(code)
