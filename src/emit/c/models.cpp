#include "emit/c/models.hpp"

#include "emit/c/formula_table.hpp"
#include "emit/c/steps.hpp"

namespace precast::emit {
namespace {

// As the safetensors format spells it.
std::string stored_name(const DataType& type) {
  static const std::map<std::string_view, std::string> special{{"i1", "BOOL"},
                                                               {"fp8e4nv", "F8_E4M3"},
                                                               {"fp8e5", "F8_E5M2"},
                                                               {"fp8e4b8", "F8_E4M3FNUZ"},
                                                               {"fp8e5b16", "F8_E5M2FNUZ"}};
  if (special.contains(type.name)) return special.at(type.name);
  return to_upper(replace_all(std::string(type.name), "fp", "f"));
}

constexpr std::string_view functions = R"(
RT_EXPORT int @model@_open(void* stream, const char* weights, @model@** model) {
  RtModel* made = NULL;
  const int status =
      rt_open_model(&rt_model_@model@, stream, weights, NULL, 0, model != NULL ? &made : NULL);
  if (model != NULL) *model = (@model@*)made;
  return status;
}

RT_EXPORT int @model@_open_from_device(void* stream, const @lib@_rt_weight* weights, size_t count,
                                       @model@** model) {
  RtModel* made = NULL;
  const int status = rt_open_model(&rt_model_@model@, stream, NULL, (const RtGivenWeight*)weights,
                                   count, model != NULL ? &made : NULL);
  if (model != NULL) *model = (@model@*)made;
  return status;
}

RT_EXPORT void @model@_close(@model@* model) { rt_close_model((RtModel*)model); }
)";

std::string preparing_prototype(const std::string& name) {
  return fmt::format(
      "static int {}(RtCall* call, const void* model, uint64_t staging, int64_t job)", name);
}

void write_model(const Library& library, const Model& model, CodeWriter& out) {
  const std::string type = library.name + "_" + model.name;
  Strings names;
  Strings rows;
  size_t first_name = 0;
  for (const ModelWeight& weight : model.weights) {
    names.push_back(join(map_to_strings(weight.names, string_literal), ", ") + ", NULL");
    const std::vector<int64_t> shape =
        weight.sizes.empty() ? std::vector<int64_t>{0} : weight.sizes;
    rows.push_back(fmt::format("{{rt_names_{} + {}, {}, {}, {{{}}}, {}, {}}}", type, first_name,
                               string_literal(stored_name(*weight.type)), weight.sizes.size(),
                               fmt::join(shape, ", "), weight.offset, weight.job));
    first_name += weight.names.size() + 1;
  }
  out.blank();
  write_table("char* const", "rt_names_" + type, names, out);
  const std::string weights = write_table("RtWeight", "rt_weights_" + type, rows, out);
  // A driver allocates no memory of size 0.
  const std::string prepare = model.job_count > 0 ? preparing_name(model.name) : "NULL";
  if (model.job_count > 0) out.line("{};", preparing_prototype(prepare));
  out.line("static const RtModelTable rt_model_{} = {{{}, {}, {}, {}, {}, {}, {}}};", type,
           string_literal(type + "_open"), weights, rows.size(), std::max<int64_t>(model.bytes, 1),
           model.job_count, std::max<int64_t>(model.staging_bytes, 1), prepare);
  out.append(
      replace_all(replace_all(std::string(functions), "@model@", type), "@lib@", library.name));
}

}  // namespace

void write_models(const Library& library, CodeWriter& out) {
  for (const Model& model : library.models) write_model(library, model, out);
}

void write_preparing_function(const Program& program, const std::string& prefix, CodeWriter& out) {
  out.blank();
  out.open("{}", preparing_prototype(program.name));
  out.line(
      "const {}_arguments args = {{call->stream, (const uint8_t*)model, (const "
      "uint8_t*)(uintptr_t)staging, job, "
      "(uint8_t*)rt_weights_of(model)}};",
      prefix);
  out.line("return rt_finish(call, {}_call(call, &args), NULL);", prefix);
  out.close();
}

void write_model_check(const Program& method, CodeWriter& out) {
  const Parameter& handle = method.parameters.at(0);
  out.line("RT_TRY(rt_check_model(call, args->{}, &rt_model_{}));", member_name(handle),
           handle.handle_type);
}

}  // namespace precast::emit
