#include "build/models.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/json.hpp"
#include "messages/models.hpp"
#include "worker/pool.hpp"

namespace precast::build {
namespace {

using messages::models::Fetched;
using messages::models::Pins;

constexpr const char* pins_name = "precast-models.json";
constexpr int64_t pins_version = 1;

Pins read_pins(const fs::path& path) {
  const std::optional<std::string> text = try_read_file(path);
  if (!text) return {pins_version};
  check_not_utf16({display_path(path), text->substr(0, 2)}, ExitStatus::failed);
  const Json json = is_nested_too_deeply(*text) ? Json() : Json::parse(*text, nullptr, false);
  if (json.contains("version") && json["version"].is_number() && json["version"] > pins_version) {
    throw machine_lacks(fmt::format("{} has version {}, and this Precast reads up to {}",
                                    display_path(path), json["version"].dump(), pins_version),
                        "install a newer Precast");
  }
  if (const std::optional<Pins> pins = messages::try_decode<Pins>(json)) return *pins;
  throw failure(display_path(path) + " is damaged",
                "restore it, or delete it to fetch the configs again");
}

// A worker sees none of the shell's variables, and the hub's client needs these.
std::map<std::string, std::string> network_settings() {
  std::map<std::string, std::string> settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text(*entry);
    const std::string name(text.substr(0, text.find('=')));
    if (name.starts_with("HF_") || name.starts_with("SSL_CERT_") || name == "XDG_CACHE_HOME" ||
        to_upper(name).ends_with("_PROXY")) {
      settings[name] = environment_variable(name.c_str());
    }
  }
  return settings;
}

enum class Part { config, code, weights };

Fetched fetch(const Text& name, const std::string& revision, Part part) {
  worker::Pool pool(worker::plain_settings());
  const worker::Answer answer = pool.ask(worker::make_request(messages::models::Fetch{
      name.value, revision, part == Part::weights, part == Part::code, network_settings()}));
  if (const messages::Problem* problem = answer.problem()) {
    throw Error(ExitStatus::failed,
                {{problem->message, name.location, problem->hint, problem->details}});
  }
  return answer.result<Fetched>();
}

// A hub's names have at most one slash, and none starts with a dot.
bool is_folder(const std::string& name, const fs::path& base) {
  return name.starts_with('.') || name.starts_with('/') || std::ranges::count(name, '/') > 1 ||
         fs::is_directory(base / name);
}

messages::models::Pin pin_of(const Text& name, const manifest::ModelSpec& model,
                             const Project& project, Console& console) {
  const fs::path path = project.folder / pins_name;
  const std::string key = name.value + "@" + model.revision;
  Pins pins = read_pins(path);
  const bool is_pinned = pins.models.contains(key);
  if (!is_pinned || (model.runs_its_own_code && !pins.models[key].code)) {
    const Fetched fetched = fetch(name, is_pinned ? pins.models[key].commit : model.revision,
                                  model.runs_its_own_code ? Part::code : Part::config);
    pins.models[key] = {fetched.commit, fetched.config};
    if (model.runs_its_own_code) pins.models[key].code = fetched.code;
    write_files(project.folder, {{pins_name, messages::encode(pins).dump(2) + "\n"}});
    console.say(fmt::format("pinned {} at {} in {}; commit that file", name.value, fetched.commit,
                            display_path(path)));
  }
  return pins.models.at(key);
}

std::string config_in_folder(const Text& name, const fs::path& base) {
  const fs::path path = (base / name.value / "config.json").lexically_normal();
  const std::optional<std::string> text = try_read_file(path);
  if (!text || trim(*text).empty()) {
    throw wrong_input(name.location, fmt::format("there is no config in {}", display_path(path)),
                      "name a folder that `save_pretrained` wrote, or a model of the hub");
  }
  check_not_utf16({display_path(path), text->substr(0, 2)}, ExitStatus::failed);
  return as_plain_text(*text);
}

// Adds to `files` those that it reads, and those that they import, which may not exist yet.
std::map<std::string, std::string> code_in_folder(const fs::path& folder, const fs::path& base,
                                                  Strings& files) {
  std::map<std::string, std::string> code;
  for (const fs::directory_entry& entry : fs::directory_iterator(base / folder)) {
    const fs::path& file = entry.path();
    if (file.extension() != ".py") continue;
    const std::string& text = code[file.filename()] = as_plain_text(read_file(file));
    files.push_back((folder / file.filename()).lexically_normal());
    const std::string imports = replace_all(text, "from . import ", "from .");
    const std::string_view start = "from .";
    for (size_t at = 0; (at = imports.find(start, at)) != std::string::npos;) {
      at += start.size();
      const std::string name = imports.substr(at, imports.find_first_of(" .,\n", at) - at);
      if (is_identifier(name)) files.push_back((folder / (name + ".py")).lexically_normal());
    }
  }
  return code;
}

}  // namespace

FoundModel find_model(const std::string& name, const fs::path& base) {
  if (is_folder(name, base)) return {config_in_folder({name, {}}, base), base / name};
  return {fetch({name, {}}, "main", Part::config).config};
}

Strings read_model_configs(const Project& project, Console& console) {
  Strings files;
  for (const auto& model : project.manifest.models) {
    const std::optional<Text>& name = model->pretrained;
    if (!name) continue;
    if (!is_folder(name->value, project.folder)) {
      const messages::models::Pin pin = pin_of(*name, *model, project, console);
      model->config = pin.config;
      if (model->runs_its_own_code && pin.code) model->code = *pin.code;
      // The name would mean a folder if one appeared.
      files.insert(files.end(), {pins_name, name->value + "/config.json"});
      continue;
    }
    files.push_back((fs::path(name->value) / "config.json").lexically_normal());
    model->config = config_in_folder(*name, project.folder);
    if (model->runs_its_own_code) model->code = code_in_folder(name->value, project.folder, files);
  }
  return files;
}

void measure_text_models(const Project& project, worker::JobRunner& runner) {
  for (const auto& model : project.manifest.models) {
    if (!model->generates_text) continue;
    const messages::models::MeasureText request{
        model->config, model->class_name,
        model->type != nullptr ? std::string(model->type->name) : "", model->code};
    const worker::Answer answer =
        runner.run({{worker::make_request(request), "measuring " + model->name.value}}).front();
    if (const messages::Problem* problem = answer.problem()) {
      throw Error(ExitStatus::failed,
                  {{problem->message, model->name.location, problem->hint, problem->details}});
    }
    const auto& [type, sizes] = answer.result<messages::models::TextSizes>();
    model->type = data_type(type);
    model->sizes = sizes;
  }
}

void find_checkpoints(const Project& project, const SessionOptions& options, Console& console) {
  if (project.manifest.models.empty()) return;
  read_model_configs(project, console);
  measure_text_models(project, Session(project, options, console).runner());
  for (const auto& model : project.manifest.models) {
    const std::optional<Text>& name = model->pretrained;
    if (const std::optional<Text>& given = model->checkpoint) {
      model->checkpoint_path = fs::absolute(project.folder / given->value);
    } else if (name && is_folder(name->value, project.folder)) {
      model->checkpoint_path = fs::absolute(project.folder / name->value);
    } else if (name) {
      const std::string commit = pin_of(*name, *model, project, console).commit;
      model->checkpoint_path = fetch(*name, commit, Part::weights).folder;
    }
  }
}

}  // namespace precast::build
