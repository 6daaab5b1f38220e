// Connects every rank to rank 0.
#pragma once

#include "base/logger.h"
#include "run/comm/rendezvous_config.h"
#include "run/comm/tcp/socket.h"

namespace convoy::tcp {

// A rank that has waited this many seconds says what for.
inline constexpr double kQuietWait = 15;
// Beyond these and one for each rank that is expected, the oldest unknown caller makes room.
inline constexpr std::size_t kSpareCallers = 64;

struct Connections {
  std::vector<Socket> links;  // by the rank at the other end; only rank 0 has more than one
  std::string address;        // at which all other ranks can reach this one
};

// Rank 0's side. It listens only until it returns.
Connections host_rendezvous(const RendezvousConfig& rendezvous, int size, double timeout,
                            Logger& logger);
// Throws a SharedError if rank 0 gave up, and has said why.
Connections join_rendezvous(const RendezvousConfig& rendezvous, int rank, int size, double timeout,
                            Logger& logger);

// The address of the interface that `wish` asks for in NCCL_SOCKET_IFNAME's syntax: prefixes, whole
// names after `=`, all others after `^`. Empty if there is no wish; throws if nothing matches.
std::string choose_address(const std::string& wish, const std::vector<Interface>& interfaces);

}  // namespace convoy::tcp
