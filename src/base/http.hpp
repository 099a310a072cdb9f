// HTTP through libcurl, which is opened when first needed, so the tool runs where it is missing.
// No redirection is followed, so a token is never sent to another host.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace precast {

struct HttpRequest {
  std::string method;
  std::string url;
  std::string token{};  // sent as a bearer, unless empty
  std::string body{};
  double seconds = 60;
  std::string content_type = "application/json";
};

struct HttpResponse {
  long status = 0;  // 0 if there is no whole answer
  std::string body{};
  std::string error{};
  double retry_after = 0;
};

constexpr size_t largest_http_body_bytes = size_t{64} << 20U;

// Keeps its connections from one call to the next. Throws Error without libcurl.
class HttpClient {
 public:
  HttpClient();

  // Several at a time. Once `may_go_on` returns false, the unanswered requests are dropped.
  void send_all(const std::vector<HttpRequest>& requests,
                const std::function<void(size_t, HttpResponse)>& receive,
                const std::function<bool()>& may_go_on);

 private:
  std::shared_ptr<void> multi_;
};

HttpResponse send_http(const HttpRequest& request);

}  // namespace precast
