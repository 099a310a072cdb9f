#include "worker/executor.hpp"

#include <fmt/format.h>

namespace precast::worker {

Reply crash_reply(const std::string& message, const std::string& hint) {
  return {.problem = messages::Problem{messages::ProblemKind::crash, message, hint}};
}

Reply timeout_reply(double seconds) {
  return crash_reply(fmt::format("its job was stopped after {} seconds", seconds),
                     "if it has not hung, raise --job-timeout");
}

}  // namespace precast::worker
