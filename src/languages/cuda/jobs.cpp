#include "languages/cuda/jobs.hpp"

#include <fmt/format.h>

#include "base/hash.hpp"
#include "languages/cuda/probe.hpp"
#include "toolchain/nvcc.hpp"

namespace precast::frontend::cuda {
namespace {

NvccOptions options_of(const Json& request) {
  return {replace_all(request.at("architecture"), "compute_", "sm_"), request.at("include_folders"),
          request.value("library_folders", Strings{}), request.at("flags")};
}

// nvcc writes "file(12): error: ...", and the preprocessor "file:12:3: fatal error: ...".
Json compiler_error(const std::string& output) {
  constexpr size_t most_lines = 20;
  Strings lines = split(trim(output), '\n');
  const auto first = std::find_if(lines.begin(), lines.end(), [](const std::string& line) {
    return line.find("error: ") != std::string::npos;
  });
  Json error{{"kind", "refused"}, {"message", "nvcc failed"}};
  if (first != lines.end()) {
    const size_t mark = first->find("error: ");
    error["message"] = first->substr(mark + std::string_view("error: ").size());
    const std::string place = first->substr(0, first->rfind(':', mark));
    const size_t end = place.ends_with(')') ? place.rfind('(') : place.find(':');
    if (end != std::string::npos)
      error.update({{"file", place.substr(0, end)},
                    {"line", std::max(std::strtol(&place[end + 1], nullptr, 10), 1L)}});
    lines.erase(lines.begin(), first + 1);
  }
  lines.resize(std::min(lines.size(), most_lines));
  error["details"] = join(lines, "\n");
  return {{"error", error}};
}

Json compiled(const Json& request, const Nvcc& nvcc, const std::string& ptx,
              const std::string& cubin) {
  const bool is_ptx = request.at("architecture").get<std::string>().starts_with("compute_");
  return {{"binary", encode_base64(cubin)},
          {"ptx", is_ptx ? Json(ptx) : Json()},
          {"generators", {nvcc.generator()}},
          {"inputs", Json::array({nvcc.inputs()})}};
}

Json compile_source(const Json& request, const fs::path& project) try {
  Nvcc nvcc(project, options_of(request));
  const std::string ptx = nvcc.compile_to_ptx(request.at("text"));
  return compiled(request, nvcc, ptx, nvcc.assemble());
} catch (const NvccFailure& failed) {
  return compiler_error(failed.output);
}

// The definition, with any defaults that an earlier declaration gave.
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

Json compile_kernel(const Json& request, const fs::path& project) try {
  Nvcc nvcc(project, options_of(request));
  const std::string source = request.at("text");
  const std::string name = request.at("name");
  const std::vector<Declaration> kernels = find_kernels(nvcc.preprocess(source));
  const std::optional<Declaration> declaration = declaration_of(name, kernels);
  if (!declaration) {
    return {{"error",
             {{"kind", "unknown_name"},
              {"is_source", true},
              {"name", name},
              {"message", fmt::format("no __global__ function `{}` is defined there", name)},
              {"known",
               map_to_strings(kernels, [](const Declaration& kernel) { return kernel.name; })}}}};
  }
  for (const DeclaredParameter& parameter : declaration->template_parameters) {
    if (!parameter.default_value.empty() || request.at("constants").contains(parameter.name))
      continue;
    return {{"error",
             {{"kind", "missing_constant"},
              {"message", fmt::format("the template parameter `{}` has no value", parameter.name)},
              {"hint", "add it to `constants`, or to `types`"}}}};
  }
  const std::string ptx =
      nvcc.compile_to_ptx(source + probe_source(name, *declaration, request.at("constants")));
  Json answer = read_probe(nvcc.assemble(), *declaration);
  answer["template_parameters"] = map_to_strings(declaration->template_parameters,
                                                 [](const DeclaredParameter& p) { return p.name; });
  answer.update(compiled(request, nvcc, ptx,
                         nvcc.assemble({"--entry=" + answer.at("function").get<std::string>()})));
  return answer;
} catch (const NvccFailure& failed) {
  return compiler_error(failed.output);
}

}  // namespace

void check_target(const Target& target, const Location& location) {
  if (target.vendor == Target::Vendor::nvidia) return;
  throw wrong_input(location, fmt::format("only Triton kernels can be built for {}", target.name),
                    "leave it out of this table's `targets`");
}

worker::Job kernel_job(const manifest::VariantSpec& recipe, const Target& target,
                       const Json& constants) {
  std::string text;
  for (const auto& [name, body] : recipe.cuda.definitions)
    text += fmt::format("#define {} {}\n", name, body);
  return {{{"job", "cuda.compile"},
           {"nvcc", nvcc_identity()},
           {"architecture", target.name},
           {"text", text + Nvcc::include_line(recipe.source.container.value)},
           {"name", recipe.source.name.value},
           {"constants", constants},
           {"flags", recipe.cuda.flags},
           {"include_folders", map_to_strings(recipe.cuda.include_folders,
                                              [](const Text& folder) { return folder.value; })}},
          "",
          compile_kernel};
}

std::vector<worker::Answer> run_then_compile(worker::JobRunner& runner,
                                             const std::vector<worker::Job>& jobs) {
  std::vector<worker::Answer> answers = runner.run(jobs);
  std::vector<worker::Job> compiles;
  std::vector<size_t> origins;
  for (size_t i = 0; i < answers.size(); ++i) {
    if (!answers[i]->contains("cuda")) continue;
    Json request = answers[i]->at("cuda");
    request.update({{"job", "nvcc.compile"},
                    {"nvcc", nvcc_identity()},
                    {"architecture", jobs[i].request.at("target").at("name")}});
    compiles.push_back({std::move(request), jobs[i].activity, compile_source});
    origins.push_back(i);
  }
  const std::vector<worker::Answer> binaries = runner.run(compiles);
  for (size_t i = 0; i < origins.size(); ++i) {
    Json joined = *answers[origins[i]];
    const Strings generators =
        concatenate({joined.at("generators"), binaries[i]->value("generators", Strings{})});
    joined.update(*binaries[i]);
    joined["generators"] = generators;
    answers[origins[i]] = std::make_shared<Json>(std::move(joined));
  }
  return answers;
}

}  // namespace precast::frontend::cuda
