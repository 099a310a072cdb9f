#include "base/http.hpp"

#include <curl/curl.h>
#include <dlfcn.h>

#include <algorithm>
#include <list>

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
  auto& body = *static_cast<std::string*>(place);
  return body.append(data, count).size() <= largest_http_body_bytes ? count : 0;
}

// The request must outlive it.
class Transfer {
 public:
  Transfer(CURLM* multi, const HttpRequest& request, size_t its_index)
      : index(its_index), multi_(multi) {
    if (request.token.find_first_of("\r\n") != std::string::npos)
      throw wrong_input({}, "the key has a line break in it");
    add_header("Expect:");
    if (!request.token.empty()) add_header("Authorization: Bearer " + request.token);
    if (request.method != "GET") {
      add_header("Content-Type: " + request.content_type);
      set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
      set(CURLOPT_POSTFIELDS, request.body.data());
    }
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_TIMEOUT_MS, std::max(static_cast<long>(request.seconds * 1000), 1L));
    set(CURLOPT_QUICK_EXIT, 1L);  // or giving up would wait for a name server
    set(CURLOPT_WRITEFUNCTION, append_to_body);
    set(CURLOPT_WRITEDATA, &body_);
    PRECAST_CURL(curl_multi_add_handle)(multi_, handle());
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { remove_(multi_, handle()); }

  [[nodiscard]] CURL* handle() const { return handle_.get(); }

  HttpResponse finish(CURLcode code) {
    if (code == CURLE_WRITE_ERROR) return {.error = "its answer is larger than 64 MiB"};
    if (code != CURLE_OK) return {.error = PRECAST_CURL(curl_easy_strerror)(code)};
    HttpResponse response{.body = std::move(body_)};
    curl_off_t retry_after = 0;
    PRECAST_CURL(curl_easy_getinfo)(handle(), CURLINFO_RESPONSE_CODE, &response.status);
    PRECAST_CURL(curl_easy_getinfo)(handle(), CURLINFO_RETRY_AFTER, &retry_after);
    response.retry_after = static_cast<double>(retry_after);
    return response;
  }

  size_t index;

 private:
  void add_header(const std::string& line) {
    headers_.reset(PRECAST_CURL(curl_slist_append)(headers_.release(), line.c_str()));
  }

  template <typename Value>
  void set(CURLoption option, Value value) {
    PRECAST_CURL(curl_easy_setopt)(handle(), option, value);
  }

  CURLM* multi_;
  decltype(&curl_multi_remove_handle) remove_ = PRECAST_CURL(curl_multi_remove_handle);
  std::string body_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr,
                                                              PRECAST_CURL(curl_slist_free_all)};
  std::unique_ptr<CURL, void (*)(CURL*)> handle_{PRECAST_CURL(curl_easy_init)(),
                                                 PRECAST_CURL(curl_easy_cleanup)};
};

}  // namespace

HttpClient::HttpClient() {
  PRECAST_CURL(curl_global_init)(CURL_GLOBAL_DEFAULT);
  multi_ = {PRECAST_CURL(curl_multi_init)(), PRECAST_CURL(curl_multi_cleanup)};
}

void HttpClient::send_all(const std::vector<HttpRequest>& requests,
                          const std::function<void(size_t, HttpResponse)>& receive,
                          const std::function<bool()>& may_go_on) {
  constexpr size_t most_at_once = 16;
  constexpr int wait_milliseconds = 50;
  std::list<Transfer> active;
  for (size_t next = 0; (next < requests.size() || !active.empty()) && may_go_on();) {
    for (; next < requests.size() && active.size() < most_at_once; ++next)
      active.emplace_back(multi_.get(), requests[next], next);
    int count = 0;
    PRECAST_CURL(curl_multi_poll)(multi_.get(), nullptr, 0, wait_milliseconds, nullptr);
    PRECAST_CURL(curl_multi_perform)(multi_.get(), &count);
    throw_if_interrupted();
    while (const CURLMsg* news = PRECAST_CURL(curl_multi_info_read)(multi_.get(), &count)) {
      const auto done = std::find_if(active.begin(), active.end(), [&](const Transfer& transfer) {
        return transfer.handle() == news->easy_handle;
      });
      receive(done->index, done->finish(news->data.result));
      active.erase(done);
    }
  }
}

HttpResponse send_http(const HttpRequest& request) {
  HttpResponse response;
  HttpClient().send_all(
      {request}, [&](size_t /*index*/, HttpResponse received) { response = std::move(received); },
      [] { return true; });
  return response;
}

}  // namespace precast
