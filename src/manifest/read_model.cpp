#include "manifest/read_model.hpp"

#include <fmt/format.h>

#include "manifest/read_function.hpp"
#include "manifest/read_values.hpp"
#include "manifest/text_generation.hpp"

namespace precast::manifest {
namespace {

Node value_node(const std::string& key, expr::Value value, const Location& location) {
  return {Node::Kind::value, {key, location}, location, std::move(value)};
}

void read_source(const Node& table, ModelSpec& model) {
  const Node* pretrained = table.find("pretrained");
  if ((pretrained == nullptr) == (table.find("python") == nullptr)) {
    throw wrong_input(table.key.location,
                      fmt::format("`{}` needs one of `pretrained` and `python`", table.key.value),
                      R"(write pretrained = "owner/name", or python = "file.py:Class")");
  }
  const Strings own = pretrained != nullptr
                          ? Strings{"pretrained", "revision", "class", "task", "trust_remote_code"}
                          : Strings{"python", "init"};
  table.allow_only(concatenate({own, {"dtype", "quantize", "checkpoint", "method"}}));
  if (pretrained == nullptr) {
    model.python = read_reference(table.require("python", ""));
    return;
  }
  model.pretrained = pretrained->text();
  if (const Node* revision = table.find("revision")) model.revision = revision->text().value;
  if (const Node* name = table.find("class")) model.class_name = name->text().value;
  if (const Node* trust = table.find("trust_remote_code"))
    model.runs_its_own_code = read_flag(*trust);
}

// A method is read as a function, whose table also has the keys that its model decides.
Node as_function_table(const Node& model_table, Node method) {
  for (const char* key : {"python", "weights", "init", "state", "types"}) {
    if (const Node* entry = method.find(key)) {
      throw wrong_input(entry->key.location, fmt::format("a method takes no `{}`", key),
                        "its module, weights and types are those of its model");
    }
  }
  const Location location = method.key.location;
  std::erase_if(method.children, [](const Node& entry) { return entry.key.value == "call"; });
  method.children.push_back(value_node("python", std::string("model:method"), location));
  if (method.find("fuse") == nullptr) method.children.push_back(value_node("fuse", true, location));
  if (const Node* init = model_table.find("init")) method.children.push_back(*init);
  method.key.value = model_table.key.value + "_" + method.key.value;
  return method;
}

FunctionSpec read_method(const Node& model_table, const Node& table,
                         const std::shared_ptr<ModelSpec>& model) {
  check_name(table.key, "a method");
  (void)table.entries();  // it throws unless this is a table
  FunctionSpec method = read_function(as_function_table(model_table, table));
  const Node* call = table.find("call");
  const Text attribute = call != nullptr ? call->text() : table.key;
  method.model = model;
  method.method = attribute.value;
  method.source = model->pretrained ? Reference{*model->pretrained, attribute} : model->python;
  ArgumentSpec handle{ArgumentSpec::Kind::tensor, {"model", table.key.location}};
  handle.type = parse_type({"u8", table.key.location});
  handle.type.is_pointer = handle.is_model = true;
  method.inputs.insert(method.inputs.begin(), handle);
  return method;
}

}  // namespace

std::shared_ptr<ModelSpec> read_model(const Node& table, Manifest& manifest) {
  check_name(table.key, "a model");
  auto model =
      std::make_shared<ModelSpec>(ModelSpec{table.key, manifest.name + "_" + table.key.value});
  read_source(table, *model);
  if (const Node* type = table.find("dtype")) {
    model->type = find_data_type(type->text().value);
    if (model->type == nullptr || model->type->kind != DataType::Kind::floating ||
        model->type->bytes == 1) {
      throw type->must_be(R"("bf16", "fp16", "fp32" or "fp64")");
    }
  }
  if (const Node* checkpoint = table.find("checkpoint")) model->checkpoint = checkpoint->text();
  if (const Node* kind = table.find("quantize")) {
    model->quantization = kind->text().value;
    if (!contains(Strings{"int8", "fp8", "int4"}, model->quantization))
      throw kind->must_be(R"("int8", "fp8" or "int4")");
  }
  const Node* task = table.find("task");
  model->generates_text = task != nullptr;
  for (const std::string& name : task != nullptr ? text_model_sizes() : Strings{})
    model->sizes[name] = 1;
  const std::string example = fmt::format("[model.{}.method.forward]", table.key.value);
  const Node methods = task != nullptr ? text_methods(*task, table.find("method"))
                                       : table.require("method", example);
  if (methods.entries().empty())
    throw wrong_input(methods.location, "this needs a method", example);
  for (const Node& method : methods.entries())
    manifest.functions.push_back(read_method(table, method, model));
  return model;
}

void check_model_names(const Manifest& manifest, const std::vector<EntryPoint>& entries) {
  std::map<std::string, const Text*> taken;
  for (const EntryPoint& entry : entries) taken[entry.program.name] = &entry.table_name();
  for (const auto& model : manifest.models) {
    for (const char* ending : {"", "_open", "_open_from_device", "_close"}) {
      const auto [other, is_new] = taken.emplace(model->name.value + ending, &model->name);
      if (is_new) continue;
      throw wrong_input(
          other->second->location,
          fmt::format("the model `{}` needs the name `{}` in C", model->name.value, other->first),
          "rename one of them; a method can keep its name in Python with `call`");
    }
  }
}

}  // namespace precast::manifest
