#include "fusion/passes.hpp"

#include <fmt/format.h>

#include "base/match.hpp"
#include "fusion/fuse.hpp"
#include "languages/python_source.hpp"

namespace precast::fusion {
namespace {

constexpr std::string_view name_placeholder = "KERNEL_NAME";

// So that equal operations share a cached answer, wherever they are in the user's code.
messages::fusion::Operation without_origin(messages::fusion::Operation operation) {
  operation.label.clear();
  operation.place.reset();
  return operation;
}

template <typename Request>
std::vector<worker::Answer> ask(const std::vector<Request>& requests, const Options& options,
                                worker::JobRunner& runner) {
  std::vector<worker::Job> jobs;
  jobs.reserve(requests.size());
  for (const Request& request : requests)
    jobs.push_back({worker::make_request(request), "asking the tile templates"});
  std::vector<worker::Answer> answers = runner.run(jobs);
  for (const worker::Answer& answer : answers) {
    const messages::Problem* problem = answer.problem();
    if (problem == nullptr) continue;
    throw Error(
        ExitStatus::failed,
        {{problem->message, languages::location_in_python(problem->place, options.project, {}),
          problem->hint, problem->details}});
  }
  return answers;
}

Error no_template_error(const messages::fusion::Operation& traced, const Strings& reasons,
                        const Options& options) {
  const std::string within =
      traced.label == traced.kind ? "" : fmt::format(", a part of `{}`", traced.label);
  return {ExitStatus::failed,
          {{fmt::format("no {} template covers this `{}` of {}{}", options.target.backend,
                        traced.kind, traced.type, within),
            languages::location_in_python(traced.place, options.project, {}), "",
            join(reasons, "\n")}}};
}

// Gives each operation the templates whose constraints it meets.
void attach(Graph& graph, const Options& options, worker::JobRunner& runner) {
  std::vector<Operation*> asked;
  messages::fusion::FindCandidates request{options.target, options.template_files, {}};
  for (Operation& operation : graph.operations) {
    if (operation.role == Operation::Role::foreign) continue;
    asked.push_back(&operation);
    request.operations.push_back(without_origin(operation.traced()));
  }
  const worker::Answer answer = ask(std::vector{request}, options, runner).front();
  const auto& found = answer.result<messages::fusion::Candidates>();
  Diagnostics problems;
  for (size_t i = 0; i < asked.size(); ++i) {
    Strings reasons;
    for (const Candidate& each : found.by_operation.at(i)) {
      if (each.unmet_constraint) {
        reasons.push_back(fmt::format("{} needs that {}", each.id, *each.unmet_constraint));
      } else {
        asked[i]->candidates.push_back(each);
      }
    }
    if (asked[i]->candidates.empty())
      problems.add(no_template_error(asked[i]->traced(), reasons, options));
  }
  problems.throw_if_failed();
}

std::string stem_of(const Graph& graph, const Group& group) {
  constexpr size_t most_words = 4;
  Strings words;
  for (const Member& member : group.members) {
    const std::string& label = graph.operations[member.operation].traced().label;
    if (is_identifier(label) && !contains(words, label) && words.size() < most_words)
      words.push_back(label);
  }
  words.emplace_back("kernel");
  return join(words, "_");
}

// Leaves each member with one candidate. The lead takes the preferred one, or else its first.
void choose_templates(Graph& graph, const Group& group, const std::string& preferred) {
  std::vector<Candidate>& leading =
      graph.operations[group.members[graph.lead_of(group)].operation].candidates;
  const auto wanted = std::find_if(leading.begin(), leading.end(),
                                   [&](const Candidate& c) { return c.id == preferred; });
  leading = {Candidate(wanted != leading.end() ? *wanted : leading.front())};
  const std::string nest = common_nests(graph, group).at(0);
  for (const Member& member : group.members) {
    std::vector<Candidate>& candidates = graph.operations[member.operation].candidates;
    std::erase_if(candidates, [&](const Candidate& c) { return !contains(c.fits, nest); });
    candidates.resize(1);
  }
}

messages::fusion::Render render_request(const Graph& graph, const Group& group,
                                        const Options& options) {
  messages::fusion::Render request{
      options.target, options.template_files, group.sizes, {}, graph.lead_of(group)};
  for (const Member& member : group.members) {
    const Operation& operation = graph.operations[member.operation];
    request.members.push_back({.operation = without_origin(operation.traced()),
                               .axes = member.axes,
                               .template_id = operation.candidates.front().id,
                               .is_stored = graph.escapes(member.operation, group)});
  }
  return request;
}

// Has the templates write a kernel for each group. Different kernels get different names.
std::vector<Launch> expand(Graph& graph, const Options& options, worker::JobRunner& runner) {
  std::vector<Launch> launches;
  std::vector<messages::fusion::Render> requests;
  std::map<std::string, int> uses;
  for (const Group& group : graph.groups) {
    const Operation& lead = graph.operations[group.members[graph.lead_of(group)].operation];
    Launch& launch = launches.emplace_back(Launch{lead.step});
    if (lead.role == Operation::Role::foreign) continue;
    launch.name = stem_of(graph, group);
    const int ordinal = ++uses[launch.name];
    launch.site = ordinal == 1 ? launch.name : fmt::format("{}#{}", launch.name, ordinal);
    launch.candidates = map_to_strings(lead.candidates, [](const Candidate& c) { return c.id; });
    const auto tuned = options.tuned_templates.find(launch.site);
    choose_templates(graph, group, tuned != options.tuned_templates.end() ? tuned->second : "");
    requests.push_back(render_request(graph, group, options));
  }
  const std::vector<worker::Answer> answers = ask(requests, options, runner);
  auto answer = answers.begin();
  std::map<std::string, Strings> texts;  // by stem
  for (Launch& launch : launches) {
    if (launch.is_foreign()) continue;
    launch.kernel = (answer++)->result<messages::fusion::Kernel>();
    std::string& text = launch.kernel.text;
    Strings& known = texts[launch.name];
    const auto ordinal = std::find(known.begin(), known.end(), text) - known.begin();
    if (!contains(known, text)) known.push_back(text);
    if (ordinal > 0) launch.name += fmt::format("_{}", ordinal + 1);
    text = replace_all(text, name_placeholder, launch.name);
  }
  return launches;
}

}  // namespace

messages::fusion::TileTarget gpu_target(const Target& target, std::string_view backend) {
  return {.family = messages::fusion::Family::gpu,
          .backend = std::string(backend),
          .sm_count = target.sm_count,
          .shared_bytes = target.shared_bytes,
          .has_tf32 = target.vendor == Target::Vendor::nvidia};
}

messages::fusion::TileTarget ascend_target() {
  return {.family = messages::fusion::Family::ascend,
          .backend = "triton",
          .sm_count = 24,
          .shared_bytes = 192 << 10,
          .has_tf32 = false};
}

std::optional<messages::Place> Launch::place() const {
  return match(*step, [](const auto& each) { return each.place; });
}

std::vector<Launch> lower(Graph graph, const Options& options, worker::JobRunner& runner) {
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
