#include "generate/model.hpp"

#include <fmt/format.h>

#include <thread>

#include "base/http.hpp"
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

Reply read_completion(const std::string& body) {
  try {
    const Json choice = Json::parse(body).at("choices").at(0);
    const Json& content = choice.at("message").at("content");
    return {content.is_null() ? "" : content.get<std::string>(),
            choice.value("finish_reason", Json()) == "length"};
  } catch (const Json::exception&) {
    throw machine_lacks("the model's server does not answer with a chat completion",
                        "--model-url usually ends in /v1", body.substr(0, 500));
  }
}

Reply ask_server(const Prompt& prompt, const ModelOptions& options, Console& console) {
  constexpr int most_tries = 4;
  constexpr double longest_pause = 60;
  Json body{{"messages",
             {{{"role", "system"}, {"content", prompt.system}},
              {{"role", "user"}, {"content", prompt.user}}}},
            {"max_tokens", options.most_tokens}};
  if (!options.name.empty()) body["model"] = options.name;
  std::string url = options.url.substr(0, options.url.find_last_not_of('/') + 1);
  if (!url.ends_with("/chat/completions")) url += "/chat/completions";
  const std::string key = model_key();
  const HttpRequest request{"POST", url, key, to_text(body), options.seconds};
  for (int tries = 1;; ++tries) {
    HttpResponse response = send_http(request);
    // Some servers repeat it in their errors.
    if (!key.empty() && response.status != 200)
      response.body = replace_all(response.body, key, "(the key)");
    if (response.status == 200) return read_completion(response.body);
    const std::string trouble =
        response.status == 0 ? response.trouble : fmt::format("status {}", response.status);
    const bool may_pass = response.status == 0 || response.status == 408 ||
                          response.status == 429 || response.status >= 500;
    if (!may_pass || tries == most_tries) {
      throw machine_lacks("the model's server gives no reply: " + trouble,
                          response.status == 401 ? "set PRECAST_MODEL_KEY" : "",
                          response.body.substr(0, 500));
    }
    const double pause = std::min(
        response.retry_after > 0 ? response.retry_after : 0.25 * (1 << tries), longest_pause);
    console.say(fmt::format("the model's server: {}; trying again in {} seconds", trouble, pause));
    pause_for(pause);
  }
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

Reply ask_model(const Prompt& prompt, const ModelOptions& options, Console& console) {
  return options.url.empty() ? ask_command(prompt, options) : ask_server(prompt, options, console);
}

}  // namespace precast::generate
