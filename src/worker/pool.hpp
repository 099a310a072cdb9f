// Python workers, started when first needed and kept until the command ends.
//
// One poll loop drives them all. A worker keeps its last imports, so each has a queue of
// neighbouring requests. When its queue is empty, it takes half of the longest other one.
#pragma once

#include <memory>

#include "worker/worker.hpp"

namespace precast::worker {

class Pool : public Executor {
 public:
  // Gives a worker that is already warm, or null.
  using Supply = std::function<std::unique_ptr<Worker>()>;

  explicit Pool(Settings settings, Supply supply = {})
      : settings_(std::move(settings)), supply_(std::move(supply)) {}

  // Answers them all. Throws Error only if Python cannot start.
  void run(const Requests& requests, const Receiver& receive) override;
  Answer ask(const Request& request);

  // The same in steps, for a caller with a loop of its own.
  void begin(Requests requests);
  void advance(const Receiver& receive);
  [[nodiscard]] std::vector<pollfd> waits() const;
  [[nodiscard]] bool is_busy() const { return unanswered_ > 0; }

  std::vector<std::unique_ptr<Worker>> give_up_idle_workers();

 private:
  // The requests that one worker has yet to start, and the one that it is serving.
  struct Queue {
    size_t next = 0;
    size_t end = 0;
    std::optional<size_t> current{};

    [[nodiscard]] size_t remaining() const { return end - next; }
  };

  void dispatch();

  Settings settings_;
  Supply supply_;
  Requests requests_;
  size_t unanswered_ = 0;
  std::vector<Queue> queues_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

// For one worker in the working folder, with no project.
Settings plain_settings();

// Runs one job that needs no project, without the cache. Throws Error if it fails.
Answer ask_interpreter(const Request& request);

}  // namespace precast::worker
