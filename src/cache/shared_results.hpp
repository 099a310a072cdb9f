// `Results`, on the shared cache. As there, a job's key leads to earlier runs, and a run is a hit
// only if each of its inputs is the same here. Inputs that describe only one machine are not sent.
#pragma once

#include "cache/results.hpp"
#include "cache/roots.hpp"
#include "cache/server.hpp"

namespace precast::cache {

class SharedResults {
 public:
  // `input_sets` are the ids that `Results` uses.
  using Receiver =
      std::function<void(size_t index, const Strings& input_sets, messages::worker::Reply reply)>;

  SharedResults(Server& server, Results& results, Roots roots)
      : server_(server), results_(results), roots_(std::move(roots)) {}

  void fetch(const Strings& keys, const Receiver& receive);
  // Call it only for a key that `fetch` has looked for. The upload may wait until `flush`.
  void offer(const std::string& key, const Strings& input_sets,
             const messages::worker::Reply& reply);
  void flush();

 private:
  using Run = Strings;  // its input sets, as the server names them

  // `accept` returns false for an entry that does not have the right form.
  void fetch_json(const Strings& keys, const std::function<bool(size_t, const Json&)>& accept);
  void fetch_sets(const Strings& keys);
  [[nodiscard]] std::optional<Strings> local_sets(const Run& run) const;

  Server& server_;
  Results& results_;
  Roots roots_;
  std::map<std::string, std::vector<Run>> runs_;
  std::map<std::string, std::optional<std::string>> local_names_;  // nothing if it is not current
  std::map<std::string, std::string> shared_names_;                // of the sets that were offered
  Server::Entries contents_;
  Server::Entries lists_;
};

}  // namespace precast::cache
