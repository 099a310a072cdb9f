#include "languages/cuda/jobs.hpp"

#include <fmt/format.h>

#include "languages/cuda/arguments.hpp"
#include "languages/cuda/probe.hpp"
#include "languages/nvcc_jobs.hpp"

namespace precast::languages::cuda {
namespace {

// Returns the kernel's definition, with any template defaults from an earlier declaration.
std::optional<Declaration> declaration_of(const std::string& name,
                                          const std::vector<Declaration>& kernels) {
  const std::string leaf = name.substr(name.rfind(':') + 1);
  std::optional<Declaration> found;
  std::map<size_t, std::string> defaults;
  for (const Declaration& kernel : kernels) {
    if (kernel.name != leaf) continue;
    for (size_t i = 0; i < kernel.template_parameters.size(); ++i) {
      if (const std::string& value = kernel.template_parameters[i].default_value; !value.empty())
        defaults[i] = value;
    }
    if (!kernel.has_body) continue;
    if (found && (found->parameters != kernel.parameters ||
                  found->template_parameters != kernel.template_parameters)) {
      throw failure(
          fmt::format("several __global__ functions are named `{}`, with different parameters",
                      leaf),
          "rename one of them");
    }
    found = kernel;
  }
  for (size_t i = 0; found && i < found->template_parameters.size(); ++i)
    found->template_parameters[i].default_value = defaults[i];
  return found;
}

messages::worker::Reply compile_kernel(const messages::cuda::Compile& message,
                                       const fs::path& project) try {
  using messages::ProblemKind;
  const auto& [request, name, constants, structs] = message;
  Nvcc nvcc(project, options_of(request));
  const std::string& source = request.code.text;
  const std::vector<Declaration> kernels = find_kernels(nvcc.preprocess(source));
  const std::optional<Declaration> declaration = declaration_of(name, kernels);
  if (!declaration) {
    return {.problem = messages::Problem{
                .kind = ProblemKind::unknown_name,
                .message = fmt::format("no __global__ function `{}` is defined there", name),
                .name = name,
                .known = map_to_strings(kernels, [](const Declaration& each) { return each.name; }),
                .is_source = true}};
  }
  for (const DeclaredParameter& parameter : declaration->template_parameters) {
    if (!parameter.default_value.empty() || constants.contains(parameter.name)) continue;
    return {.problem = messages::Problem{
                ProblemKind::missing_constant,
                fmt::format("the template parameter `{}` has no value", parameter.name),
                "add it to `constants`, or to `types`"}};
  }
  const std::string ptx =
      nvcc.compile_to_ptx(source + probe_source(name, *declaration, constants, structs));
  const std::string probed = nvcc.assemble();
  messages::cuda::CompiledKernel compiled = read_probe(probed, *declaration);
  compiled.structs = read_struct_probe(probed, *declaration, structs);
  compiled.template_parameters = map_to_strings(declaration->template_parameters,
                                                [](const DeclaredParameter& p) { return p.name; });
  compiled.image = image_of(request, nvcc, ptx, nvcc.assemble({"--entry=" + compiled.function}));
  return {.result = messages::encode(compiled), .inputs = {nvcc.inputs()}};
} catch (const NvccFailure& failed) {
  return {.problem = problem_of(failed), .not_found = failed.not_found};
}

}  // namespace

worker::Job kernel_job(const manifest::VariantSpec& spec, const Target& target,
                       const messages::Constants& constants) {
  messages::nvcc::Source code{
      "", spec.cuda.flags,
      map_to_strings(spec.cuda.include_folders, [](const Text& folder) { return folder.value; })};
  for (const auto& [name, body] : spec.cuda.definitions)
    code.text += fmt::format("#define {} {}\n", name, body);
  code.text += Nvcc::include_line(spec.source.container.value);
  const messages::cuda::Compile request{nvcc_request(std::move(code), target),
                                        spec.source.name.value, constants, shapes_of_structs(spec)};
  worker::Job job = worker::native_job<compile_kernel>(request);
  job.folders = concatenate({request.compile.code.include_folders,
                             {fs::path(spec.source.container.value).parent_path()}});
  return job;
}

}  // namespace precast::languages::cuda
