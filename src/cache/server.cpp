#include "cache/server.hpp"

#include <fmt/format.h>

#include "base/stopwatch.hpp"
#include "cache/store.hpp"

namespace precast::cache {
namespace {

// A server that answers a hundred requests a second, or moves a MiB, never runs out of time.
constexpr double seconds_for_an_answer = 0.01;
constexpr double seconds_for_a_byte = 1.0 / (1U << 20U);

bool is_success(long status) { return status >= 200 && status < 300; }

// WebDAV prescribes 409 for a PUT into a missing folder. Servers also answer with the others: nginx
// with 500, for one.
bool may_mean_missing_folder(long status) {
  return status == 409 || status == 403 || status == 404 || status == 500;
}

// The folder that holds an entry or another folder, with a slash at its end.
std::string folder_url(const std::string& url) {
  return url.substr(0, url.rfind('/', url.size() - 2) + 1);
}

std::string hint_for(long status) {
  if (status == 401 || status == 403) return "check PRECAST_SHARED_CACHE_TOKEN";
  return "check PRECAST_SHARED_CACHE";
}

}  // namespace

std::optional<ServerSettings> ServerSettings::from_environment() {
  ServerSettings settings{environment_variable("PRECAST_SHARED_CACHE"),
                          std::string(trim(environment_variable("PRECAST_SHARED_CACHE_TOKEN")))};
  if (settings.url.empty()) return std::nullopt;
  if (!settings.url.starts_with("http://") && !settings.url.starts_with("https://")) {
    throw wrong_input({}, "PRECAST_SHARED_CACHE is not an http:// or https:// URL",
                      "for a folder that machines share, set PRECAST_CACHE_DIR instead");
  }
  while (settings.url.ends_with('/')) settings.url.pop_back();

  const std::string read_only = to_lower(environment_variable("PRECAST_SHARED_CACHE_READ_ONLY"));
  settings.is_read_only = !contains(Strings{"", "0", "false", "no", "off"}, read_only);
  if (const std::string text = environment_variable("PRECAST_SHARED_CACHE_TIMEOUT");
      !text.empty()) {
    char* end = nullptr;
    settings.seconds = std::strtod(text.c_str(), &end);
    const bool is_sensible = settings.seconds > 0 && settings.seconds <= 3600;
    if (*end != '\0' || !is_sensible) {
      throw wrong_input({}, fmt::format("PRECAST_SHARED_CACHE_TIMEOUT is `{}`", text),
                        "give it in seconds, above 0 and up to 3600");
    }
  }
  return settings;
}

std::string ServerSettings::display_url() const {
  const size_t host = url.find("//") + 2;
  const size_t mark = url.rfind('@', url.find('/', host));
  return mark == std::string::npos ? url : url.substr(0, host) + url.substr(mark + 1);
}

Server::Server(ServerSettings settings, Console& console)
    : settings_(std::move(settings)), console_(console), allowed_seconds_(settings_.seconds) {}

void Server::warn(const std::string& problem, const std::string& outcome, const std::string& hint) {
  console_.report({.message = fmt::format("the shared cache at {} {}; {}", settings_.display_url(),
                                          problem, outcome),
                   .hint = hint,
                   .is_warning = true});
}

void Server::give_up(const std::string& problem, const std::string& hint) {
  if (std::exchange(is_readable_, false)) warn(problem, "going on without it", hint);
}

void Server::note_wrong_entry() {
  if (!std::exchange(has_seen_wrong_entry_, true))
    warn("sent an entry that is damaged, or is not Precast's", "such entries are not used");
}

HttpRequest Server::request_for(const std::string& key) const {
  return {.method = "GET",
          .url = fmt::format("{}/{}", settings_.url, entry_name(key)),
          .token = settings_.token,
          .seconds = 3600,
          .content_type = "application/octet-stream"};
}

// `receive` returns how many useful bytes were moved.
void Server::exchange(const std::vector<HttpRequest>& requests,
                      const std::function<size_t(size_t, HttpResponse&)>& receive) {
  if (requests.empty() || !is_readable_) return;
  const Stopwatch watch;
  Stopwatch silence;
  const auto take = [&](size_t index, HttpResponse response) {
    if (response.status == 0) return give_up("fails: " + response.error);
    const Stopwatch own_work;
    const auto bytes = static_cast<double>(receive(index, response));
    allowed_seconds_ += own_work.seconds() + seconds_for_an_answer + bytes * seconds_for_a_byte;
    silence = {};
  };
  const auto may_go_on = [&] {
    if (watch.seconds() > allowed_seconds_ || silence.seconds() > settings_.seconds)
      give_up("is too slow", "PRECAST_SHARED_CACHE_TIMEOUT gives it more seconds");
    return is_readable_;
  };
  try {
    (client_ ? *client_ : client_.emplace()).send_all(requests, take, may_go_on);
  } catch (const Error& error) {
    give_up(fmt::format("cannot be asked: {}", error.what()), error.diagnostics().front().hint);
  }
  allowed_seconds_ -= watch.seconds();
}

void Server::get(const Strings& keys, const std::function<void(size_t, std::string)>& receive) {
  std::vector<HttpRequest> requests;
  for (const std::string& key : keys) requests.push_back(request_for(key));
  exchange(requests, [&](size_t index, HttpResponse& response) -> size_t {
    if (response.status != 200) {
      if (response.status != 404)
        give_up(fmt::format("answers with status {}", response.status), hint_for(response.status));
      return 0;
    }
    std::optional<std::string> bytes = open_entry(keys[index], response.body);
    if (!bytes) {
      note_wrong_entry();
      return 0;
    }
    receive(index, std::move(*bytes));
    return response.body.size();
  });
}

// Returns the requests whose folder is missing, if `may_lack_folder` is set.
std::vector<HttpRequest> Server::store(std::vector<HttpRequest> requests, bool may_lack_folder) {
  std::vector<HttpRequest> left;
  exchange(requests, [&](size_t index, const HttpResponse& response) -> size_t {
    if (is_success(response.status)) return requests[index].body.size();
    if (may_lack_folder && may_mean_missing_folder(response.status)) {
      left.push_back(requests[index]);
    } else if (!std::exchange(settings_.is_read_only, true)) {
      warn(fmt::format("refuses an entry with status {}", response.status),
           "nothing more is sent to it",
           response.status == 413
               ? "let the server take 64 MiB: in nginx, `client_max_body_size 64m`"
               : hint_for(response.status) + ", or set PRECAST_SHARED_CACHE_READ_ONLY=1");
    }
    return 0;
  });
  return left;
}

// A refusal is not reported: another build may have made the folder, and the next PUT will tell.
void Server::make_folders(const std::set<std::string>& urls, bool makes_parents) {
  std::vector<HttpRequest> requests;
  for (const std::string& url : urls) {
    HttpRequest& request = requests.emplace_back(request_for(""));
    request.method = "MKCOL";
    request.url = url;
  }
  std::set<std::string> orphans;
  std::set<std::string> parents;
  exchange(requests, [&](size_t index, const HttpResponse& response) -> size_t {
    const std::string parent = folder_url(requests[index].url);
    const bool is_below_host = std::count(parent.begin(), parent.end(), '/') > 3;
    if (makes_parents && is_below_host && (response.status == 409 || response.status == 404)) {
      orphans.insert(requests[index].url);
      parents.insert(parent);
    }
    return 0;
  });
  if (orphans.empty()) return;
  make_folders(parents, true);
  make_folders(orphans, false);
}

void Server::put(const Entries& entries) {
  std::vector<HttpRequest> requests;
  for (const auto& [key, bytes] : entries) {
    HttpRequest request = request_for(key);
    request.method = "PUT";
    request.body = seal_entry(key, bytes);
    if (is_writable() && request.body.size() <= largest_http_body_bytes)
      requests.push_back(std::move(request));
  }
  requests = store(std::move(requests), true);
  if (!is_writable()) return;
  std::set<std::string> folders;
  for (const HttpRequest& request : requests) folders.insert(folder_url(request.url));
  make_folders(folders, true);
  store(std::move(requests), false);
}

Server* shared_server(Console& console) {
  static const std::optional<ServerSettings> settings = ServerSettings::from_environment();
  if (!settings) return nullptr;
  static Server server(*settings, console);
  return server.is_readable() ? &server : nullptr;
}

}  // namespace precast::cache
