// Keeps workers warm between commands. It holds no results: the cache does that.
// python/precast/messages/daemon.py has the protocol.
#pragma once

#include "worker/daemon_address.hpp"

namespace precast::worker::daemon {

struct Limits {
  size_t most_workers = 0;  // that are kept while no command uses them
  double idle_seconds = 30 * 60;
};

// Returns when it is stopped, has been idle for too long, or its socket or program is replaced.
void serve(const Address& address, const FileDescriptor& listener, const Limits& limits);

}  // namespace precast::worker::daemon
