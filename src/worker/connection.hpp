// Frames over a socket. Nothing here waits, so one poll loop can serve many peers.
#pragma once

#include <poll.h>

#include <vector>

#include "base/files.hpp"
#include "base/stopwatch.hpp"
#include "messages/codec.hpp"
#include "worker/frames.hpp"

namespace precast::worker {

class Connection {
 public:
  explicit Connection(FileDescriptor socket) : socket_(std::move(socket)) {}

  // Throws Error, and sends nothing, if it is too large for a frame.
  template <typename Message>
  void send(const Message& message) {
    send_json(messages::encode(message));
  }
  // Also sends what is still queued. Call it until it gives nothing, before waiting again. Throws
  // Error for a frame that is oversized or is not JSON.
  std::optional<Json> receive();

  [[nodiscard]] pollfd wait() const;
  [[nodiscard]] bool is_closed() const { return is_closed_; }
  [[nodiscard]] size_t unsent_bytes() const { return outbox_.size() - sent_; }
  // For how long the peer has been sending one frame, or has taken nothing of what is queued.
  [[nodiscard]] double stalled_seconds() const;

 private:
  void send_json(const Json& message);
  void flush();

  FileDescriptor socket_;
  FrameReader frames_;
  std::string outbox_;
  size_t sent_ = 0;
  Stopwatch since_frame_began_;
  Stopwatch since_sent_;
  bool is_closed_ = false;
};

// Our end, and the one for a child.
std::pair<FileDescriptor, FileDescriptor> make_socket_pair();

// Waits until one is ready, or for a short while. Throws Interrupted.
void wait_for(std::vector<pollfd> waits);

}  // namespace precast::worker
