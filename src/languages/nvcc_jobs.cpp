#include "languages/nvcc_jobs.hpp"

#include <fmt/format.h>

#include "base/hash.hpp"

namespace precast::languages {
namespace {

messages::worker::Reply compile_source(const messages::nvcc::Compile& request,
                                       const fs::path& project) try {
  Nvcc nvcc(project, options_of(request));
  const std::string ptx = nvcc.compile_to_ptx(request.code.text);
  const messages::Image image = image_of(request, nvcc, ptx, nvcc.assemble());
  return {.result = messages::encode(image), .inputs = {nvcc.inputs()}};
} catch (const NvccFailure& failed) {
  return {.problem = problem_of(failed), .not_found = failed.not_found};
}

}  // namespace

void check_nvidia_target(const Target& target, const Location& location) {
  if (target.vendor == Target::Vendor::nvidia) return;
  throw wrong_input(location, fmt::format("only Triton kernels can be built for {}", target.name),
                    "leave it out of this table's `targets`");
}

messages::nvcc::Compile nvcc_request(messages::nvcc::Source code, const Target& target) {
  return {std::move(code), std::string(target.name), nvcc_identity()};
}

worker::Job nvcc_job(messages::nvcc::Source code, const Target& target) {
  return worker::native_job<compile_source>(nvcc_request(std::move(code), target));
}

NvccOptions options_of(const messages::nvcc::Compile& request) {
  return {request.nvcc, replace_all(request.architecture, "compute_", "sm_"),
          request.code.include_folders, request.code.library_folders, request.code.flags};
}

messages::Image image_of(const messages::nvcc::Compile& request, const Nvcc& nvcc,
                         const std::string& ptx, const std::string& cubin) {
  const bool is_ptx = request.architecture.starts_with("compute_");
  return {encode_base64(cubin), is_ptx ? ptx : "", {nvcc.generator()}};
}

// nvcc writes "file(12): error: ...", and the preprocessor "file:12:3: fatal error: ...".
messages::Problem problem_of(const NvccFailure& failed) {
  constexpr size_t most_lines = 20;
  Strings lines = split(trim(failed.output), '\n');
  const auto first = std::find_if(lines.begin(), lines.end(), [](const std::string& line) {
    return line.find("error: ") != std::string::npos;
  });
  messages::Problem problem{messages::ProblemKind::refused, "nvcc failed"};
  if (first != lines.end()) {
    const size_t mark = first->find("error: ");
    problem.message = first->substr(mark + std::string_view("error: ").size());
    const std::string place = first->substr(0, first->rfind(':', mark));
    const size_t end = place.ends_with(')') ? place.rfind('(') : place.find(':');
    if (end != std::string::npos) {
      const long line = std::max(std::strtol(&place[end + 1], nullptr, 10), 1L);
      problem.place = messages::Place{place.substr(0, end), static_cast<size_t>(line)};
    }
    lines.erase(lines.begin(), first + 1);
  }
  lines.resize(std::min(lines.size(), most_lines));
  problem.details = join(lines, "\n");
  return problem;
}

}  // namespace precast::languages
