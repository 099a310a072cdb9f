#include "base/http.hpp"

#include <curl/curl.h>
#include <dlfcn.h>

#include <memory>

#include "base/error.hpp"
#include "base/signals.hpp"

namespace precast {
namespace {

template <typename Function>
Function* from_curl(const char* name) {
  static void* const library = dlopen("libcurl.so.4", RTLD_NOW);
  void* found = library != nullptr ? dlsym(library, name) : nullptr;
  if (found == nullptr) throw machine_lacks("libcurl.so.4 is not there", "apt install libcurl4");
  return reinterpret_cast<Function*>(found);
}

#define PRECAST_CURL(name) from_curl<decltype(name)>(#name)

size_t append_to_body(char* data, size_t /*one*/, size_t count, void* place) {
  constexpr size_t most_bytes = size_t{64} << 20U;
  auto& body = *static_cast<std::string*>(place);
  return body.append(data, count).size() <= most_bytes ? count : 0;
}

int stop_if_interrupted(void* /*data*/, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  try {
    throw_if_interrupted();
    return 0;
  } catch (const Interrupted&) {
    return 1;
  }
}

}  // namespace

HttpResponse send_http(const HttpRequest& request) {
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(PRECAST_CURL(curl_easy_init)(),
                                                      PRECAST_CURL(curl_easy_cleanup));
  const auto add_header = PRECAST_CURL(curl_slist_append);
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      add_header(nullptr, "Content-Type: application/json"), PRECAST_CURL(curl_slist_free_all));
  add_header(headers.get(), "Expect:");
  if (request.token.find_first_of("\r\n") != std::string::npos)
    throw wrong_input({}, "the key has a line break in it");
  if (!request.token.empty())
    add_header(headers.get(), ("Authorization: Bearer " + request.token).c_str());

  HttpResponse response;
  const auto set = [&, setopt = PRECAST_CURL(curl_easy_setopt)](CURLoption option, auto value) {
    setopt(handle.get(), option, value);
  };
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_POSTFIELDS, request.json.c_str());
  set(CURLOPT_TIMEOUT_MS, std::max(static_cast<long>(request.seconds * 1000), 1L));
  set(CURLOPT_WRITEFUNCTION, append_to_body);
  set(CURLOPT_WRITEDATA, &response.body);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, stop_if_interrupted);
  const CURLcode code = PRECAST_CURL(curl_easy_perform)(handle.get());
  throw_if_interrupted();
  if (code != CURLE_OK) return {.trouble = PRECAST_CURL(curl_easy_strerror)(code)};
  curl_off_t retry_after = 0;
  PRECAST_CURL(curl_easy_getinfo)(handle.get(), CURLINFO_RESPONSE_CODE, &response.status);
  PRECAST_CURL(curl_easy_getinfo)(handle.get(), CURLINFO_RETRY_AFTER, &retry_after);
  response.retry_after = static_cast<double>(retry_after);
  return response;
}

}  // namespace precast
