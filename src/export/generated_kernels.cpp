#include "export/generated_kernels.hpp"

#include "base/installation.hpp"
#include "languages/python_source.hpp"

namespace precast::exporter {
namespace {

namespace templates = messages::templates;

// So that equal operations share a cached answer, wherever they are in the user's code.
templates::Query without_origin(templates::Query query) {
  query.operation = {query.operation.result, query.operation.computation, query.operation.operands};
  return query;
}

template <typename Result, typename Request>
Result ask_templates(const Request& request, const Generation& generation,
                     worker::JobRunner& runner) {
  const worker::Answer answer =
      runner.run({{worker::make_request(request), "asking the tile templates"}}).front();
  if (const messages::Problem* problem = answer.problem()) {
    throw Error(
        ExitStatus::failed,
        {{problem->message, languages::location_in_python(problem->place, generation.project, {}),
          problem->hint, problem->details}});
  }
  return answer.result<Result>();
}

compiler::UserTemplates user_templates(const Generation& generation, worker::JobRunner& runner) {
  if (generation.template_files.empty()) return {};
  return {.find_candidates =
              [&](std::vector<templates::Query> queries) {
                for (templates::Query& query : queries) query = without_origin(std::move(query));
                return ask_templates<templates::Candidates>(
                    templates::FindCandidates{generation.target, generation.template_files,
                                              std::move(queries)},
                    generation, runner);
              },
          .render =
              [&](templates::Query query, const std::string& id) {
                return ask_templates<templates::Kernel>(
                    templates::Render{generation.target, generation.template_files,
                                      without_origin(std::move(query)), id},
                    generation, runner);
              }};
}

}  // namespace

const compiler::Library& kernel_library() {
  static const compiler::Library library = [] {
    Strings files;
    for (const fs::directory_entry& entry : fs::directory_iterator(resource_folder("kernels"))) {
      if (entry.path().extension() == ".py")
        files.push_back(as_plain_text(read_file(entry.path())));
    }
    return compiler::Library(files);
  }();
  return library;
}

compiler::TileTarget gpu_tile_target(const Target& target, std::string_view backend,
                                     bool allows_tf32) {
  return {.family = templates::Family::gpu,
          .backend = std::string(backend),
          .sm_count = target.sm_count,
          .shared_bytes = target.shared_bytes,
          .has_tf32 = target.vendor == Target::Vendor::nvidia,
          .allows_tf32 = allows_tf32,
          .has_tma = target.vendor == Target::Vendor::nvidia && target.architecture >= 90 &&
                     target.architecture < 110,
          .has_wgmma = target.name == "sm_90a"};
}

compiler::TileTarget ascend_tile_target() {
  return {.family = templates::Family::ascend,
          .backend = "triton",
          .sm_count = 24,
          .shared_bytes = 192 << 10,
          .has_tf32 = false};
}

std::vector<compiler::Launch> generate_kernels(compiler::Graph graph,
                                               std::vector<messages::trace::Storage>& storages,
                                               const Generation& generation,
                                               worker::JobRunner& runner) {
  const auto locate = [&](const std::optional<messages::Place>& place) {
    return languages::location_in_python(place, generation.project, {});
  };
  std::vector<compiler::Launch> launches = compiler::compile(
      graph, {generation.target, &kernel_library(), user_templates(generation, runner),
              generation.tuned_templates, generation.dump, locate, generation.overlaps_launches,
              generation.weight_jobs});
  graph.append_added_storages(storages);
  return launches;
}

}  // namespace precast::exporter
