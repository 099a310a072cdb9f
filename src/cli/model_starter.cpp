#include "cli/model_starter.hpp"

#include <fmt/format.h>

#include "base/installation.hpp"
#include "build/models.hpp"
#include "manifest/read_model.hpp"
#include "messages/models.hpp"
#include "record/toml_text.hpp"
#include "worker/pool.hpp"

namespace precast::cli {
namespace {

using messages::models::Argument;
using messages::models::Dimension;
using messages::models::Usage;

constexpr std::string_view manifest_text = R"([library]
name = "ops"
targets = ["sm_90a"]  # add the GPUs that you use, such as "sm_80"

[model.net]
pretrained = {}
dtype = "bf16"

[model.net.method.forward]
signature = "{}"
returns = "{}"
dims = {{ {} }}
)";

constexpr std::string_view program_text =
    R"(// Runs the model on made-up inputs, and prints the start of its result.
//
//   precast build && c++ main.cpp -Ibuild/include build/lib/libops.a -ldl -o build/main
//   build/main PATH_OF_THE_CHECKPOINT
//
// Your own program will get its device memory from CUDA as it always has. This one looks up two
// driver functions by hand, so that it builds on a machine without CUDA.
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "ops.h"

namespace {

void check(int status, const char* why = nullptr) {
  if (status == 0) return;
  std::fprintf(stderr, "%s\n", why != nullptr ? why : ops_last_error());
  std::exit(1);
}

template <typename... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  static void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  check(reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name))(arguments...), name);
}

template <typename Element>
Element* on_gpu(size_t count, Element value) {
  const std::vector<Element> values(count + 1, value);
  Element* memory = nullptr;
  call_driver("cuMemAlloc_v2", &memory, values.size() * sizeof value);
  call_driver("cuMemcpy", memory, values.data(), count * sizeof value);
  return memory;
}

}  // namespace

int main(int count, char** words) {
  check(count != 2, "usage: main PATH_OF_THE_CHECKPOINT");
  ops_net* model = nullptr;
  check(ops_net_open(nullptr, words[1], &model));

@body@
  size_t bytes = 0;
  check(ops_net_forward_workspace(@dims@, &bytes));
  check(ops_net_forward(nullptr, model, @arguments@, @dims@, on_gpu<char>(bytes, 0), bytes));

  // A bf16 is the upper half of a float.
  char bits[sizeof(float)] = {};
  call_driver("cuMemcpy", bits + sizeof bits - sizeof *@result@, @result@, sizeof *@result@);
  float first = 0;
  std::memcpy(&first, bits, sizeof first);
  std::printf("@result@ starts with %g\n", first);
  ops_net_close(model);
}
)";

std::string declaration_of(const Argument& tensor) {
  return fmt::format("{}: {}[{}]", tensor.name, tensor.type, join(tensor.sizes, ", "));
}

std::string allocation_of(const Argument& tensor) {
  const std::map<std::string, std::string> ones{
      {"i64", "int64_t{1}"}, {"fp32", "1.0F"}, {"bf16", "uint16_t{0x3F80} /* 1 in bf16 */"}};
  if (!ones.contains(tensor.type)) {
    throw failure(fmt::format("the model's `{}` has an unusual type", tensor.name),
                  "write its [model] table by hand");
  }
  return fmt::format("  auto* {} = on_gpu({}, {});\n", tensor.name, join(tensor.sizes, " * "),
                     ones.at(tensor.type));
}

std::string program_for(const Usage& usage) {
  std::vector<Argument> tensors = usage.inputs;
  tensors.push_back(usage.result);
  std::string body;
  for (const Dimension& each : usage.dimensions)
    body += fmt::format("  const int64_t {} = {};\n", each.name, std::min<int64_t>(each.most, 4));
  body += join(map_to_strings(tensors, allocation_of), "");
  const auto name_of = [](const auto& each) { return each.name; };
  std::string text = replace_all(std::string(program_text), "@body@", body);
  text = replace_all(text, "@dims@", join(map_to_strings(usage.dimensions, name_of), ", "));
  text = replace_all(text, "@arguments@", join(map_to_strings(tensors, name_of), ", "));
  return replace_all(text, "@result@", usage.result.name);
}

}  // namespace

std::map<std::string, std::string> model_starter(const std::string& model,
                                                 const fs::path& directory,
                                                 const fs::path& destination) {
  const build::FoundModel found = build::find_model(model, directory);
  const messages::models::Describe request{found.config, manifest::is_config_of_timm(found.config)};
  const auto usage = worker::ask_interpreter(worker::make_request(request)).result<Usage>();
  // A leading dot tells a folder from a name on the hub.
  std::string name = found.folder ? fs::proximate(*found.folder, destination).string() : model;
  if (found.folder && !name.starts_with('.')) name.insert(0, "./");
  const Strings ranges = map_to_strings(usage.dimensions, [](const Dimension& each) {
    return fmt::format("{} = \"1..{}\"", each.name, each.most);
  });
  const std::string cmake = read_file(resource_folder("starter") / "CMakeLists.txt");
  return {{"precast.toml", fmt::format(manifest_text, record::toml_value(name),
                                       join(map_to_strings(usage.inputs, declaration_of), ", "),
                                       declaration_of(usage.result), join(ranges, ", "))},
          {"main.cpp", program_for(usage)},
          {"CMakeLists.txt",
           replace_all(replace_all(cmake, "starter C)", "starter C CXX)"), "main.c", "main.cpp")}};
}

}  // namespace precast::cli
