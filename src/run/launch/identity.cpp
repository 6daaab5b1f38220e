#include "run/launch/identity.h"

#include <unistd.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "base/error.h"
#include "base/text.h"

namespace convoy {
namespace {

constexpr int kTorchPort = 29500;

int require_variable(const Environment& environment, const char* name, const char* because) {
  const std::optional<int> value = environment.integer(name);
  if (!value) {
    throw InputError("{} is set but {} is not; pass all of the launcher's variables on to convoy",
                     because, name);
  }
  return *value;
}

Identity read_family(const Environment& environment, Launcher launcher, const char* rank_name,
                     const char* size_name, const char* local_rank_name) {
  const int rank = require_variable(environment, rank_name, size_name);
  const int size = require_variable(environment, size_name, size_name);
  const int local_rank = require_variable(environment, local_rank_name, size_name);
  if (local_rank < 0 || local_rank > rank || rank >= size) {
    throw InputError("{}={}, {}={} and {}={} contradict each other; leave them to the launcher",
                     rank_name, rank, size_name, size, local_rank_name, local_rank);
  }
  return {launcher, rank, size, local_rank};
}

Identity from_slurm(const Environment& environment) {
  const bool has_pmix = environment.has("PMIX_RANK") && !pmix_refuses_user(environment);
  Identity identity =
      read_family(environment, has_pmix ? Launcher::srun : Launcher::srun_without_pmix,
                  "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID");
  RendezvousConfig& rendezvous = identity.rendezvous;
  for (const char* name :
       {"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"}) {
    rendezvous.job += environment.text(name) + " ";
  }
  rendezvous.ports = ports_for(rendezvous.job);
  if (environment.integer("SLURM_STEP_NUM_NODES") != 1) {
    rendezvous.host = first_host(environment.text("SLURM_STEP_NODELIST"));
  }
  return identity;
}

// Its own store is on MASTER_PORT.
Identity from_torchrun(const Environment& environment) {
  Identity identity =
      read_family(environment, Launcher::torchrun, "RANK", "WORLD_SIZE", "LOCAL_RANK");
  RendezvousConfig& rendezvous = identity.rendezvous;
  rendezvous.job = environment.text("TORCHELASTIC_RUN_ID") + " " + environment.text("MASTER_PORT");
  rendezvous.ports = ports_for(rendezvous.job);
  if (environment.integer("LOCAL_WORLD_SIZE") != identity.size) {
    rendezvous.host = environment.text("MASTER_ADDR");
  }
  return identity;
}

// Without RANK it is a StatefulSet's pod, whose name ends in its ordinal.
Identity from_variables(const Environment& environment, const std::string& host_name) {
  const std::string pod = host_name.substr(0, host_name.find('.'));
  const std::size_t dash = pod.rfind('-');
  const int size = require_variable(environment, "WORLD_SIZE", "RANK");
  std::optional<int> rank = environment.integer("RANK");
  if (!rank && dash != std::string::npos) {
    rank = parse_number<int>(pod.substr(dash + 1));
  }
  if (!rank || *rank < 0 || *rank >= size) {
    throw InputError(
        "WORLD_SIZE is {}, but neither RANK nor the end of the host name '{}' gives a "
        "rank below that; set RANK, or unset WORLD_SIZE",
        size, pod);
  }
  Identity identity{Launcher::pod, *rank, size, environment.integer("LOCAL_RANK")};
  const int port = environment.integer("MASTER_PORT").value_or(kTorchPort);
  if (identity.local_rank < 0 && identity.local_rank) {
    throw InputError("LOCAL_RANK is negative; correct or unset it");
  }
  if (port < 1 || port > 65535) {
    throw InputError("MASTER_PORT is {}; give a port from 1 to 65535", port);
  }
  if (const std::string host = environment.text("MASTER_ADDR"); !host.empty()) {
    identity.rendezvous = {.host = host, .ports = {port}};
  }
  identity.rendezvous.host_may_be_late = true;
  return identity;
}

Identity from_tf_config(const std::string& text) {
  Identity identity{.launcher = Launcher::pod, .rank = -1, .local_rank = std::nullopt};
  std::vector<std::string> addresses;
  try {
    const auto config = nlohmann::json::parse(text);
    if (!config.contains("cluster")) {
      return {};
    }
    const auto role = config.at("task").at("type").get<std::string>();
    for (const char* name : {"chief", "master", "worker"}) {
      const auto members = config["cluster"].value(name, std::vector<std::string>());
      if (name == role) {
        const int index = config["task"].value("index", 0);
        if (index < 0 || index >= std::ssize(members)) {
          throw InputError("TF_CONFIG's cluster has no {} {}; correct or unset it", role, index);
        }
        identity.rank = static_cast<int>(addresses.size()) + index;
      }
      addresses.insert(addresses.end(), members.begin(), members.end());
    }
  } catch (const nlohmann::json::exception& error) {
    throw InputError("TF_CONFIG cannot be read: {}; correct or unset it", error.what());
  }
  if (identity.rank >= 0) {
    identity.size = static_cast<int>(addresses.size());
    identity.rendezvous = {.ports = {kTorchPort}, .host_may_be_late = true};
    set_address(identity.rendezvous, addresses.front(), "TF_CONFIG");
  }
  return identity;
}

// Sites and enroot's hook copy Slurm's numbers into these, and job scripts export WORLD_SIZE.
bool has_ranks_of_its_own(const Environment& environment) {
  if (environment.integer("WORLD_SIZE").value_or(1) <= 1) {
    return false;
  }
  if (!environment.has("SLURM_JOB_ID")) {
    return true;
  }
  const bool copied = environment.has("SLURM_STEP_NUM_TASKS") &&
                      environment.get("WORLD_SIZE") == environment.get("SLURM_NTASKS");
  return environment.has("RANK") && !copied;
}

}  // namespace

Identity identify(const Environment& environment, const std::string& host_name) {
  if (environment.has("TORCHELASTIC_RUN_ID")) {
    return from_torchrun(environment);
  }
  // Inside a Slurm job, mpirun's ranks inherit the Slurm variables of the daemon that started them.
  if (environment.has("OMPI_COMM_WORLD_SIZE")) {
    return read_family(environment, Launcher::mpirun, "OMPI_COMM_WORLD_RANK",
                       "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK");
  }
  // A batch script has SLURM_NTASKS too, but no peers: only a step's variables count.
  const std::optional<int> tasks = environment.integer("SLURM_STEP_NUM_TASKS");
  if (tasks.value_or(1) == 1 && has_ranks_of_its_own(environment)) {
    return from_variables(environment, host_name);
  }
  if (tasks) {
    return from_slurm(environment);
  }
  const std::string tf_config = environment.text("TF_CONFIG");
  return tf_config.empty() ? Identity{} : from_tf_config(tf_config);
}

bool pmix_refuses_user(const Environment& environment) {
  const auto owner = parse_number<uid_t>(environment.text("SLURM_JOB_UID"));
  return environment.has("PMIX_RANK") && owner && *owner != ::geteuid();
}

bool echoes_batch_script(const Identity& identity, const Environment& environment,
                         bool has_own_ranks) {
  if (identity.launcher != Launcher::pod || environment.has("SLURM_STEP_NUM_TASKS") ||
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
