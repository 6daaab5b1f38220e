// Turns the rendezvous's star into trees, in which a rank has few connections however large the
// job.
#pragma once

#include <map>

#include "run/comm/tcp/rendezvous.h"

namespace convoy::tcp {

// Each by the rank at the other end.
struct TreeLinks {
  int parent = -1;                    // as NodeMap has it
  std::map<int, Socket> collectives;  // to the parent and the children
  std::map<int, Socket> heartbeats;   // to the superior and the subordinates
};

// All ranks call it together. Each listens until the ranks below it have come, and lets in only
// those that have the ticket which rank 0 gave to both.
TreeLinks connect_trees(Connections star, int rank, double timeout);

}  // namespace convoy::tcp
