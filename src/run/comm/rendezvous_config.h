// Where and how ranks meet over TCP, when the launcher cannot join them through MPI.
#pragma once

#include <string>
#include <vector>

#include "base/storage.h"

namespace convoy {

struct RendezvousConfig {
  std::string host;               // rank 0's; empty if all ranks are on this one
  std::vector<int> ports;         // rank 0 takes the first that is free
  std::string job;                // tells this job from others on the same host
  std::string secret;             // if empty, rank 0 draws one, and leaves it in a folder
  std::string interfaces;         // as in NCCL_SOCKET_IFNAME; may be empty
  bool host_may_be_late = false;  // its name exists only once it is up, as a pod's does
  bool host_is_a_guess = false;   // rank 0 then leaves its `own_host` in a folder
  std::string own_host;
  std::vector<Path> folders;  // that the ranks may share, the likeliest first
};

}  // namespace convoy
