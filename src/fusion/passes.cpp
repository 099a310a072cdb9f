#include "fusion/passes.hpp"

#include <fmt/format.h>

#include "fusion/fuse.hpp"
#include "languages/python_source.hpp"

namespace precast::fusion {
namespace {

constexpr std::string_view unnamed = "KERNEL_NAME";

// So that a render is found in the cache wherever its operations stand.
Json without_place(Json step) {
  for (const char* key : {"file", "line", "column", "label"}) step.erase(key);
  return step;
}

std::vector<worker::Answer> ask(std::vector<Json> requests, const Options& options,
                                worker::JobRunner& runner) {
  std::vector<worker::Job> jobs;
  for (Json& request : requests) {
    request.update({{"target", options.target}, {"templates", options.templates}});
    jobs.push_back({{request.at("job"), {}, request}, "asking the tile templates"});
  }
  std::vector<worker::Answer> answers = runner.run(jobs);
  for (const worker::Answer& answer : answers) {
    if (!answer->contains("error")) continue;
    const Json& error = answer->at("error");
    throw Error(ExitStatus::failed,
                {{error.at("message"), languages::location_in_python(error, options.project, {}),
                  error.value("hint", ""), error.value("details", "")}});
  }
  return answers;
}

void attach(Graph& graph, const Options& options, worker::JobRunner& runner) {
  std::vector<Operation*> ours;
  Json request{{"job", "tile.candidates"}, {"operations", Json::array()}};
  for (Operation& operation : graph.operations) {
    if (operation.role == Operation::Role::foreign) continue;
    ours.push_back(&operation);
    request["operations"].push_back(without_place(*operation.step));
  }
  const worker::Answer answer = ask({request}, options, runner).front();
  Diagnostics problems;
  for (size_t i = 0; i < ours.size(); ++i) {
    Strings refusals;
    for (const Json& each : answer->at("candidates").at(i)) {
      if (each.at("broken").is_null()) {
        ours[i]->candidates.push_back({each.at("id"), each.at("fits")});
      } else {
        refusals.push_back(
            fmt::format("{} needs that {}", each.value("id", ""), each.value("broken", "")));
      }
    }
    if (!ours[i]->candidates.empty()) continue;
    const Json& step = *ours[i]->step;
    const std::string within = step.at("label") == step.at("op")
                                   ? ""
                                   : fmt::format(", a part of `{}`", step.value("label", ""));
    problems.add(Error(
        ExitStatus::failed,
        {{fmt::format("no {} template covers this `{}` of {}{}",
                      options.target.value("backend", ""), step.value("op", ""),
                      step.value("type", ""), within),
          languages::location_in_python(step, options.project, {}), "", join(refusals, "\n")}}));
  }
  problems.throw_if_failed();
}

std::string stem_of(const Graph& graph, const Group& group) {
  constexpr size_t most_words = 4;
  Strings words;
  for (const Member& member : group.members) {
    const std::string label = graph.operations[member.operation].step->at("label");
    if (is_identifier(label) && !contains(words, label) && words.size() < most_words)
      words.push_back(label);
  }
  words.emplace_back("kernel");
  return join(words, "_");
}

// Leaves each operation with the one candidate that is rendered.
Json settle(Graph& graph, const Group& group, const std::string& preferred) {
  const size_t lead = graph.lead_of(group);
  std::vector<Candidate>& leading = graph.operations[group.members[lead].operation].candidates;
  const auto wanted = std::find_if(leading.begin(), leading.end(),
                                   [&](const Candidate& c) { return c.id == preferred; });
  leading = {Candidate(wanted != leading.end() ? *wanted : leading.front())};
  const std::string nest = common_nests(graph, group).at(0);

  Json request{{"job", "tile.render"}, {"sizes", group.sizes}, {"lead", lead}};
  for (const Member& member : group.members) {
    Operation& operation = graph.operations[member.operation];
    std::erase_if(operation.candidates,
                  [&](const Candidate& c) { return !contains(c.fits, nest); });
    operation.candidates.resize(1);
    request["members"].push_back({{"operation", without_place(*operation.step)},
                                  {"axes", member.axes},
                                  {"template", operation.candidates[0].id},
                                  {"is_stored", graph.escapes(member.operation, group)}});
  }
  return request;
}

std::vector<Launch> expand(Graph& graph, const Options& options, worker::JobRunner& runner) {
  std::vector<Launch> launches;
  std::vector<Json> requests;
  std::map<std::string, int> uses;
  for (const Group& group : graph.groups) {
    const Operation& lead = graph.operations[group.members[graph.lead_of(group)].operation];
    Launch& launch = launches.emplace_back(Launch{lead.step});
    if (lead.role == Operation::Role::foreign) continue;
    launch.name = stem_of(graph, group);
    const int ordinal = ++uses[launch.name];
    launch.site = ordinal == 1 ? launch.name : fmt::format("{}#{}", launch.name, ordinal);
    launch.candidates = map_to_strings(lead.candidates, [](const Candidate& c) { return c.id; });
    requests.push_back(settle(
        graph, group, options.preferred.value(launch.site, Json::object()).value("template", "")));
  }
  const std::vector<worker::Answer> answers = ask(requests, options, runner);
  auto answer = answers.begin();
  std::map<std::string, Strings> texts;  // by stem
  for (Launch& launch : launches) {
    if (launch.name.empty()) continue;
    launch.kernel = **answer++;
    const std::string text = launch.kernel.at("text");
    Strings& known = texts[launch.name];
    const auto ordinal = std::find(known.begin(), known.end(), text) - known.begin();
    if (!contains(known, text)) known.push_back(text);
    if (ordinal > 0) launch.name += fmt::format("_{}", ordinal + 1);
    launch.kernel["text"] = replace_all(text, unnamed, launch.name);
  }
  return launches;
}

}  // namespace

Json gpu_json(const Target& target, std::string_view backend) {
  return {{"family", "gpu"},
          {"backend", backend},
          {"sm_count", target.sm_count},
          {"shared_bytes", target.shared_bytes},
          {"has_tf32", target.vendor == Target::Vendor::nvidia}};
}

Json ascend_json() {
  return {{"family", "ascend"},
          {"backend", "triton"},
          {"sm_count", 24},
          {"shared_bytes", 192 << 10},
          {"has_tf32", false}};
}

std::vector<Launch> lower(const Json& trace, const Options& options, worker::JobRunner& runner) {
  Graph graph = read_graph(trace);
  const auto dump = [&](std::string_view pass) {
    if (options.dump) options.dump(fmt::format("// after {}\n{}", pass, graph_text(graph)));
  };
  attach(graph, options, runner);
  dump("attach");
  fuse(graph);
  dump("fuse");
  std::vector<Launch> launches = expand(graph, options, runner);
  dump("expand");
  return launches;
}

Strings imports_of(const std::string& text) {
  const auto has = [&](std::string_view word) { return text.find(word) != std::string::npos; };
  Strings lines;
  if (has("@tilelang.jit")) lines = {"import tilelang", "import tilelang.language as T"};
  if (has("@triton.jit"))
    lines = concatenate({lines, {"import triton", "import triton.language as tl"}});
  if (has("libdevice.")) lines.emplace_back("from triton.language.extra import libdevice");
  return lines;
}

}  // namespace precast::fusion
