#include "worker/connection.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "base/signals.hpp"

namespace precast::worker {

void Connection::send_json(const Json& message) {
  if (unsent_bytes() == 0) since_sent_ = {};
  outbox_ += encode_frame(message);
  flush();
}

void Connection::flush() {
  while (unsent_bytes() > 0) {
    const ssize_t count =
        ::send(socket_.get(), &outbox_[sent_], unsent_bytes(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) break;
    // A failure shows in `receive`, as the end of the stream.
    sent_ += count < 0 ? unsent_bytes() : static_cast<size_t>(count);
    since_sent_ = {};
  }
  if (sent_ >= unsent_bytes()) outbox_.erase(0, std::exchange(sent_, 0));
}

std::optional<Json> Connection::receive() {
  flush();
  std::array<char, 65536> bytes;  // NOLINT(*-member-init): filled by recv
  while (true) {
    if (std::optional<Json> message = frames_.next()) {
      since_frame_began_ = {};
      return message;
    }
    const ssize_t count = recv(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (count <= 0) {
      is_closed_ = count == 0 || (errno != EAGAIN && errno != EINTR);
      return std::nullopt;
    }
    if (frames_.is_empty()) since_frame_began_ = {};
    frames_.feed({bytes.data(), static_cast<size_t>(count)});
  }
}

pollfd Connection::wait() const {
  return {socket_.get(), static_cast<short>(unsent_bytes() > 0 ? POLLIN | POLLOUT : POLLIN), 0};
}

double Connection::stalled_seconds() const {
  return std::max(frames_.is_empty() ? 0 : since_frame_began_.seconds(),
                  unsent_bytes() == 0 ? 0 : since_sent_.seconds());
}

std::pair<FileDescriptor, FileDescriptor> make_socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw machine_lacks(fmt::format("cannot create a socket: {}", std::strerror(errno)));
  return {FileDescriptor(ends[0]), FileDescriptor(ends[1])};
}

void wait_for(std::vector<pollfd> waits) {
  // The limit lets callers watch their deadlines, and catches a signal from just before the wait.
  constexpr int wait_milliseconds = 250;
  poll(waits.data(), waits.size(), wait_milliseconds);
  throw_if_interrupted();
}

}  // namespace precast::worker
