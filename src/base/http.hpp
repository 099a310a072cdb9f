// HTTP through libcurl, which is opened when first needed, so the tool runs where it is missing.
#pragma once

#include <string>

namespace precast {

struct HttpRequest {
  std::string method;
  std::string url;
  std::string token{};  // sent as a bearer, unless empty
  std::string json{};
  double seconds = 60;
};

struct HttpResponse {
  long status = 0;  // 0 if there is no whole answer
  std::string body{};
  std::string trouble{};
  double retry_after = 0;
};

// It follows no redirection, so the token goes to that host alone. Throws Error without libcurl.
HttpResponse send_http(const HttpRequest& request);

}  // namespace precast
