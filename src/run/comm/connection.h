// A rank's connection to the others: collectives, and beside them a channel for heartbeats.
#pragma once

#include <memory>
#include <optional>

#include "base/world.h"
#include "run/comm/heartbeat.h"

namespace convoy {

// The watchdog's own channel, between a rank and its contacts_of(), for one further thread. Neither
// call waits or throws.
class HeartbeatChannel {
 public:
  virtual ~HeartbeatChannel() = default;

  // False if it could not be sent just now.
  virtual bool post(int rank, const Heartbeat& beat) = 0;
  virtual std::optional<Heartbeat> take() = 0;
};

struct Connection {
  std::unique_ptr<World> world;
  HeartbeatChannel* heartbeats = nullptr;  // lives as long as the world; null for a rank alone
};

// It decides which launchers MPI can work with.
enum class MpiFamily : std::uint8_t { open_mpi, mpich };
MpiFamily linked_mpi();

// Initialises MPI. Destroying the world finalises it.
Connection connect_by_mpi(Logger& logger);

}  // namespace convoy
