#include "export/function/fusion.hpp"

#include "fusion/passes.hpp"

namespace precast::frontend::function {
namespace {

// As the tracer would have reported the launch.
Json step_of(const fusion::Launch& launch) {
  const std::string text = launch.kernel.at("text");
  Json step{
      {"kind", "triton"},
      {"name", launch.name},
      {"kernel",
       {{"name", launch.name}, {"text", join(fusion::imports_of(text), "\n") + "\n\n\n" + text}}},
      {"options", launch.kernel.at("options")},
      {"grid", {launch.kernel.at("grid"), "1", "1"}},
      {"config_count", 1},
      {"site", launch.site},
      {"configs", Json::array()}};
  for (const char* key : {"file", "line", "column"}) {
    if (launch.step->contains(key)) step[key] = launch.step->at(key);
  }
  for (const std::string& id : launch.candidates) step["configs"].push_back({{"template", id}});
  for (Json argument : launch.kernel.at("parameters")) {
    step["parameters"].push_back({{"name", argument.at("name")},
                                  {"is_constexpr", false},
                                  {"annotation", ""},
                                  {"may_specialize", true},
                                  {"may_specialize_on_alignment", true},
                                  {"is_set_by_decorator", false}});
    if (argument.contains("storage")) argument["offset"] = "0";
    step["arguments"].push_back(std::move(argument));
  }
  return step;
}

}  // namespace

void expand_tiles(const Subject& subject, Path& path, worker::JobRunner& runner) {
  if (!subject.spec().fuses || !path.trace->contains("steps")) return;
  fusion::Options options{
      fusion::gpu_json(subject.target(), "triton"),
      map_to_strings(subject.spec().templates, [](const Text& file) { return file.value; }),
      subject.project()};
  if (subject.preferred().is_object()) options.preferred = subject.preferred();
  Json trace = *path.trace;
  trace["steps"] = Json::array();
  for (const fusion::Launch& launch : fusion::lower(*path.trace, options, runner))
    trace["steps"].push_back(launch.name.empty() ? *launch.step : step_of(launch));
  path.trace = std::make_shared<Json>(std::move(trace));
}

}  // namespace precast::frontend::function
