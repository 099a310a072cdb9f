// A job's request and its answer. This is the border at which a reply is checked.
#pragma once

#include <any>
#include <memory>

#include "base/strings.hpp"
#include "messages/worker.hpp"

namespace precast::worker {

using messages::worker::Reply;
using messages::worker::Request;

// The setup takes the message's `source` and `target`, if it has them.
template <typename Message>
messages::worker::Request make_request(const Message& message, Strings packages = {}) {
  messages::worker::Setup setup{std::move(packages)};
  if constexpr (requires { setup.target = message.target; }) setup.target = message.target;
  if constexpr (requires { setup.source = message.source; }) setup.source = message.source;
  return {std::string(Message::job), std::move(setup), messages::encode(message)};
}

// Copies share one reply.
class Answer {
 public:
  Answer() = default;
  explicit Answer(messages::worker::Reply reply)
      : state_(std::make_shared<State>(State{std::move(reply)})) {}

  [[nodiscard]] bool has_arrived() const { return state_ != nullptr; }
  // Null if the job has succeeded.
  [[nodiscard]] const messages::Problem* problem() const {
    const std::optional<messages::Problem>& problem = state_->reply.problem;
    return problem ? &*problem : nullptr;
  }

  // Of a job that has succeeded. Throws Error if the reply is not of that type.
  template <typename Result>
  [[nodiscard]] const Result& result() const {
    if (!state_->result.has_value()) {
      state_->result = messages::decode<Result>(state_->reply.result);
      state_->reply.result = nullptr;
    }
    return std::any_cast<const Result&>(state_->result);
  }

  // The same, for a caller that keeps it longer than the answer.
  template <typename Result>
  [[nodiscard]] std::shared_ptr<const Result> shared_result() const {
    return {state_, &result<Result>()};
  }

 private:
  struct State {
    messages::worker::Reply reply;
    std::any result{};
  };
  std::shared_ptr<State> state_;
};

}  // namespace precast::worker
