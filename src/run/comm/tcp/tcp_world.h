// Connecting ranks without MPI.
#pragma once

#include "run/comm/connection.h"
#include "run/comm/rendezvous_config.h"

namespace convoy {

// Meets the other ranks within `timeout` seconds, and then talks to them along a tree. CPUs sum
// their gradients through Gloo, where there is one and the ranks are few enough.
Connection connect_by_tcp(const RendezvousConfig& rendezvous, int rank, int size, double timeout,
                          Logger& logger);

}  // namespace convoy
