// Connecting ranks without MPI.
#pragma once

#include "run/comm/connection.h"
#include "run/comm/rendezvous_config.h"

namespace convoy {

// Meets the other ranks within `timeout` seconds, and then talks to them through Gloo.
Connection connect_by_tcp(const RendezvousConfig& rendezvous, int rank, int size, double timeout,
                          Logger& logger);

}  // namespace convoy
