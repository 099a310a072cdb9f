// The shared cache: entries by key, on any server that answers GET and PUT. If it wants
// folders made first, as WebDAV does, they are made with MKCOL.
//
// It only saves time, so any failure gives one warning and no error. A command may wait for the
// server only for a limited time in all. Each answer adds a little to that time.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "base/console.hpp"
#include "base/http.hpp"
#include "base/strings.hpp"

namespace precast::cache {

struct ServerSettings {
  std::string url;
  std::string token{};
  bool is_read_only = false;
  double seconds = 10;

  // From PRECAST_SHARED_CACHE and the variables that begin so. Throws Error.
  static std::optional<ServerSettings> from_environment();
  // Without any password.
  [[nodiscard]] std::string display_url() const;
};

class Server {
 public:
  using Entries = std::vector<std::pair<std::string, std::string>>;

  Server(ServerSettings settings, Console& console);

  // `receive` gets the entries that exist and are undamaged.
  void get(const Strings& keys, const std::function<void(size_t, std::string)>& receive);
  void put(const Entries& entries);
  // For an entry whose checksum is right, and whose content is not.
  void note_wrong_entry();

  [[nodiscard]] bool is_readable() const { return is_readable_; }
  [[nodiscard]] bool is_writable() const { return is_readable_ && !settings_.is_read_only; }

 private:
  [[nodiscard]] HttpRequest request_for(const std::string& key) const;
  void exchange(const std::vector<HttpRequest>& requests,
                const std::function<size_t(size_t, HttpResponse&)>& receive);
  std::vector<HttpRequest> store(std::vector<HttpRequest> requests, bool may_lack_folder);
  void make_folders(const std::set<std::string>& urls, bool makes_parents);
  void warn(const std::string& problem, const std::string& outcome, const std::string& hint = {});
  void give_up(const std::string& problem, const std::string& hint = {});

  ServerSettings settings_;
  Console& console_;
  std::optional<HttpClient> client_;
  double allowed_seconds_;
  bool is_readable_ = true;
  bool has_seen_wrong_entry_ = false;
};

// The command's one server. Null if none is set, or it has been given up.
Server* shared_server(Console& console);

}  // namespace precast::cache
