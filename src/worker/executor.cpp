#include "worker/executor.hpp"

#include <fmt/format.h>

namespace precast::worker {

Json crash_reply(const std::string& message, const std::string& hint) {
  return messages::encode(messages::worker::Reply{
      .problem = messages::Problem{messages::ProblemKind::crash, message, hint}});
}

Json timeout_reply(double seconds) {
  return crash_reply(fmt::format("its job was stopped after {} seconds", seconds),
                     "if it has not hung, raise --job-timeout");
}

}  // namespace precast::worker
