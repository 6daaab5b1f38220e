#include "run/launch/identity.h"

#include <unistd.h>

#include <numeric>

#include "base/error.h"
#include "base/text.h"

namespace convoy {

bool pmix_refuses_user(const Environment& environment) {
  const auto owner = parse_number<uid_t>(environment.text("SLURM_JOB_UID"));
  return environment.has("PMIX_RANK") && owner && *owner != ::geteuid();
}

bool echoes_batch_script(const Identity& identity, const Environment& environment,
                         bool has_own_ranks) {
  if (identity.launcher != "env" || environment.has("SLURM_STEP_NUM_TASKS") ||
      identity.rank != environment.integer("SLURM_PROCID") ||
      identity.size != environment.integer("SLURM_NTASKS")) {
    return false;
  }
  // A script may start that many processes itself, but then it tells them where to meet.
  return identity.rendezvous.ports.empty() ||
         (has_own_ranks && environment.integer("SLURM_JOB_NUM_NODES") == 1);
}

std::vector<int> ports_for(const std::string& job) {
  std::vector<int> ports(8);
  std::iota(ports.begin(), ports.end(), 20000 + std::hash<std::string>{}(job) % 9000);
  return ports;
}

void set_address(RendezvousConfig& rendezvous, const std::string& address,
                 const std::string& source) {
  const std::size_t colon = address.rfind(':');
  const bool has_port = colon != std::string::npos && colon > 0 &&
                        (address.find(':') == colon || address[colon - 1] == ']');
  const std::vector<std::string> host = split(has_port ? address.substr(0, colon) : address, "[]");
  const int port = has_port ? parse_number<int>(address.substr(colon + 1)).value_or(0) : 1;
  if (host.size() != 1 || host.front().starts_with(':') != host.front().starts_with("::") ||
      port < 1 || port > 65535) {
    throw InputError("{} gives the address '{}'; make it HOST or HOST:PORT", source, address);
  }
  rendezvous.host = host.front();
  rendezvous.host_is_a_guess = false;
  if (has_port) {
    rendezvous.ports = {port};
  } else if (rendezvous.ports.empty()) {
    rendezvous.ports = {kTorchPort};
  }
}

std::string first_host(const std::string& node_list) {
  std::string host;
  for (std::size_t at = 0; at < node_list.size() && node_list[at] != ','; ++at) {
    if (node_list[at] == '[') {
      host += node_list.substr(at + 1, node_list.find_first_of(",-]", at) - at - 1);
      at = std::min(node_list.find(']', at), node_list.size());
    } else {
      host += node_list[at];
    }
  }
  return host;
}

}  // namespace convoy
