#include "generate/model.hpp"

#include <fmt/format.h>

#include <thread>

#include "base/process.hpp"
#include "base/signals.hpp"

namespace precast::generate {
namespace {

std::string model_key() {
  const std::string own = environment_variable("PRECAST_MODEL_KEY");
  return own.empty() ? environment_variable("OPENAI_API_KEY") : own;
}

void pause_for(double seconds) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  while (std::chrono::steady_clock::now() < end) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    throw_if_interrupted();
  }
}

// The path comes before a query, such as Azure's `?api-version=...`.
std::string completions_url(const std::string& given) {
  const size_t path_end = std::min(given.find_first_of("?#"), given.size());
  std::string url = given.substr(0, path_end);
  url.erase(url.find_last_not_of('/') + 1);
  if (!url.ends_with("/chat/completions")) url += "/chat/completions";
  return url + given.substr(path_end);
}

// A string, or a list of parts, of which some may be reasoning. With only reasoning it may be null.
std::string text_of_content(const Json& content) {
  if (content.is_null()) return "";
  if (!content.is_array()) return content.get<std::string>();
  std::string text;
  for (const Json& part : content) {
    if (part.at("type") == "text") text += part.at("text").get<std::string>();
  }
  return text;
}

// The only place that reads a server's reply. Servers add fields of their own, which are ignored.
Reply read_completion(const std::string& body) {
  try {
    const Json choice = Json::parse(body).at("choices").at(0);
    return {text_of_content(choice.at("message").value("content", Json())),
            choice.value("finish_reason", Json()) == "length"};
  } catch (const Json::exception&) {
    throw machine_lacks("the model's server does not answer with a chat completion",
                        "--model-url usually ends in /v1", body.substr(0, 500));
  }
}

std::string status_in_words(const HttpResponse& response) {
  return response.status == 0 ? response.error : fmt::format("status {}", response.status);
}

bool rejects_parameter(const HttpResponse& response, std::string_view name) {
  return (response.status == 400 || response.status == 422) &&
         response.body.find(name) != std::string::npos;
}

Reply ask_command(const Prompt& prompt, const ModelOptions& options) {
  const TemporaryFolder folder;
  write_file(folder.path() / "prompt", prompt.system + prompt.user);
  const Command command{.arguments = split_words(options.command),
                        .input = folder.path() / "prompt",
                        .output = folder.path() / "reply"};
  if (command.arguments.empty() || !find_program(command.arguments[0]))
    throw machine_lacks("--model-command names no program that is there");
  const std::optional<CommandResult> result = run_command_within(command, options.seconds);
  if (!result)
    throw machine_lacks(
        fmt::format("the model's command was stopped after {} seconds", options.seconds),
        "see --model-timeout");
  if (result->status != 0)
    throw machine_lacks(fmt::format("the model's command fails with status {}", result->status), "",
                        result->output);
  return {read_file(command.output)};
}

}  // namespace

Reply ModelClient::ask(const Prompt& prompt) {
  return options_.url.empty() ? ask_command(prompt, options_) : ask_server(prompt);
}

// OpenAI's newer models reject `max_tokens`. It is still sent first, because an older server may
// ignore `max_completion_tokens` and then apply no limit, or a very low one.
Reply ModelClient::ask_server(const Prompt& prompt) {
  constexpr std::string_view newer_name = "max_completion_tokens";
  constexpr size_t most_shown = 500;
  HttpResponse response = post(prompt, limit_name_);
  std::string details = response.body.substr(0, most_shown);
  if (limit_name_ != newer_name && rejects_parameter(response, limit_name_)) {
    response = post(prompt, newer_name);
    if (response.status == 200) limit_name_ = newer_name;
    details += fmt::format("\nwith {}: {}", newer_name, response.body.substr(0, most_shown));
  }
  if (response.status == 200) return read_completion(response.body);
  throw machine_lacks("the model's server gives no reply: " + status_in_words(response),
                      response.status == 401 ? "set PRECAST_MODEL_KEY" : "", details);
}

HttpResponse ModelClient::post(const Prompt& prompt, std::string_view limit_name) const {
  constexpr int most_tries = 4;
  constexpr double longest_pause = 60;
  Json body{{"messages",
             {{{"role", "system"}, {"content", prompt.system}},
              {{"role", "user"}, {"content", prompt.user}}}}};
  body[std::string(limit_name)] = options_.most_tokens;
  if (!options_.name.empty()) body["model"] = options_.name;
  const std::string key = model_key();
  const HttpRequest request{"POST", completions_url(options_.url), key, to_text(body),
                            options_.seconds};
  for (int tries = 1;; ++tries) {
    HttpResponse response = send_http(request);
    // Some servers repeat the key in their errors.
    if (!key.empty() && response.status != 200)
      response.body = replace_all(response.body, key, "(the key)");
    const bool is_transient = response.status == 0 || response.status == 408 ||
                              response.status == 429 || response.status >= 500;
    if (!is_transient || tries == most_tries) return response;
    const double pause = std::min(
        response.retry_after > 0 ? response.retry_after : 0.25 * (1 << tries), longest_pause);
    console_.say(fmt::format("the model's server: {}; trying again in {} seconds",
                             status_in_words(response), pause));
    pause_for(pause);
  }
}

}  // namespace precast::generate
