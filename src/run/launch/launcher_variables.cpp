#include "run/launch/launcher_variables.h"

#include <sys/socket.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace convoy {
namespace {

int require_variable(const Environment& environment, const char* name, const char* because) {
  const std::optional<int> value = environment.integer(name);
  if (!value && !environment.has(because)) {
    throw InputError("that launcher's {} is not set; start convoy with it, or leave out --launcher",
                     name);
  }
  if (!value) {
    throw InputError("{} is set but {} is not; pass all of the launcher's variables on to convoy",
                     because, name);
  }
  return *value;
}

Identity read_family(const Environment& environment, const char* rank_name, const char* size_name,
                     const char* local_rank_name) {
  const int rank = require_variable(environment, rank_name, size_name);
  const int size = require_variable(environment, size_name, rank_name);
  const std::optional<int> local_rank = environment.integer(local_rank_name);
  if (local_rank.value_or(0) < 0 || local_rank.value_or(0) > rank || rank >= size) {
    throw InputError("{}={}, {}={} and {}={} contradict each other; leave them to the launcher",
                     rank_name, rank, size_name, size, local_rank_name, local_rank.value_or(0));
  }
  return {.rank = rank, .size = size, .local_rank = local_rank};
}

// From MASTER_ADDR and MASTER_PORT, after that prefix.
RendezvousConfig master_of(const Environment& environment, const std::string& prefix) {
  const int port = environment.integer(prefix + "MASTER_PORT").value_or(kTorchPort);
  if (port < 1 || port > 65535) {
    throw InputError("{}MASTER_PORT is {}; give a port from 1 to 65535", prefix, port);
  }
  const std::string host = environment.text(prefix + "MASTER_ADDR");
  return {.host = host,
          .ports = host.empty() ? std::vector<int>() : std::vector{port},
          .host_may_be_late = true};
}

// For a launcher that says nothing of where rank 0 is, since its own MPI would know.
RendezvousConfig without_address(const Evidence& evidence, const std::string& job, bool one_node) {
  RendezvousConfig rendezvous{.ports = ports_for(job), .job = job};
  if (!one_node) {
    const std::string master = evidence.environment.text("MASTER_ADDR");
    rendezvous.host = master.empty() ? evidence.host_name : master;
    rendezvous.host_is_a_guess = master.empty();
  }
  return rendezvous;
}

// MPICH gives a launch no name. On one node its ranks have their sockets from one process, and on
// several they have at least one command line and one working folder.
std::string hydra_job(const Environment& environment, bool one_node) {
  if (environment.has("I_MPI_HYDRA_UUID")) {
    return environment.text("I_MPI_HYDRA_UUID");
  }
  ucred proxy{};
  if (socklen_t size = sizeof proxy;
      one_node && ::getsockopt(environment.integer("PMI_FD").value_or(-1), SOL_SOCKET, SO_PEERCRED,
                               &proxy, &size) == 0) {
    return std::to_string(proxy.pid);
  }
  std::string line;
  std::getline(std::ifstream("/proc/self/cmdline"), line);
  return fmt::format("{} {} {}", environment.text("SLURM_JOB_ID"),
                     std::filesystem::current_path().string(), line);
}

}  // namespace

Identity from_slurm(const Evidence& evidence) {
  const Environment& environment = evidence.environment;
  require_variable(environment, "SLURM_LOCALID", "SLURM_STEP_NUM_TASKS");
  Identity identity =
      read_family(environment, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID");
  // The plugins pmi2 and cray_shasta serve MPICH's family alone.
  identity.uses_mpi = (environment.has("PMIX_RANK") && !pmix_refuses_user(environment)) ||
                      (evidence.mpi == MpiFamily::mpich &&
                       (environment.has("PMI_RANK") || environment.has("PMI_CONTROL_PORT")));
  RendezvousConfig& rendezvous = identity.rendezvous;
  for (const char* name :
       {"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"}) {
    rendezvous.job += environment.text(name) + " ";
  }
  rendezvous.ports = ports_for(rendezvous.job);
  if (environment.integer("SLURM_STEP_NUM_NODES") != 1) {
    rendezvous.host = first_host(environment.text("SLURM_STEP_NODELIST"));
    rendezvous.host_is_a_guess = true;  // a heterogeneous step's nodes are sorted by name
  }
  return identity;
}

Identity from_open_mpi(const Evidence& evidence) {
  const Environment& environment = evidence.environment;
  Identity identity = read_family(environment, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
                                  "OMPI_COMM_WORLD_LOCAL_RANK");
  identity.uses_mpi = evidence.mpi == MpiFamily::open_mpi;
  if (!identity.uses_mpi) {
    identity.rendezvous =
        without_address(evidence, environment.text("PMIX_NAMESPACE"),
                        environment.integer("OMPI_COMM_WORLD_LOCAL_SIZE") == identity.size);
  }
  return identity;
}

Identity from_hydra(const Evidence& evidence) {
  const Environment& environment = evidence.environment;
  if (!environment.has("PMI_RANK") || !environment.has("PMI_SIZE")) {
    throw InputError(
        "a launcher of MPICH's family started this, but PMI_RANK or PMI_SIZE is not set; leave out "
        "-pmi-port, or use srun");
  }
  Identity identity = read_family(environment, "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID");
  const bool one_node = environment.integer("MPI_LOCALNRANKS") == identity.size;
  identity.uses_mpi = evidence.mpi == MpiFamily::mpich;
  identity.rendezvous = without_address(evidence, hydra_job(environment, one_node), one_node);
  return identity;
}

Identity from_pals(const Evidence& evidence) {
  const Environment& environment = evidence.environment;
  const char* size = environment.has("PMI_SIZE") ? "PMI_SIZE" : "PALS_WORLD_SIZE";
  if (!environment.has(size)) {
    throw InputError(
        "Cray's PALS started this, and does not say how many ranks there are; export "
        "PALS_WORLD_SIZE as mpiexec's -n");
  }
  Identity identity = read_family(environment, "PALS_RANKID", size, "PALS_LOCAL_RANKID");
  identity.uses_mpi = evidence.mpi == MpiFamily::mpich;
  identity.rendezvous = without_address(evidence, environment.text("PALS_APID"),
                                        environment.integer("PALS_LOCAL_SIZE") == identity.size);
  return identity;
}

// Its own store is on MASTER_PORT.
Identity from_torchrun(const Evidence& evidence) {
  const Environment& environment = evidence.environment;
  Identity identity = read_family(environment, "RANK", "WORLD_SIZE", "LOCAL_RANK");
  RendezvousConfig& rendezvous = identity.rendezvous;
  rendezvous.job = environment.text("TORCHELASTIC_RUN_ID") + " " + environment.text("MASTER_PORT");
  rendezvous.ports = ports_for(rendezvous.job);
  if (environment.integer("LOCAL_WORLD_SIZE") != identity.size) {
    rendezvous.host = environment.text("MASTER_ADDR");
  }
  return identity;
}

// Without RANK it is a StatefulSet's pod, whose name ends in its ordinal.
Identity from_variables(const Evidence& evidence) {
  const auto& [environment, host_name, mpi] = evidence;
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
  Identity identity{.rank = *rank, .size = size, .local_rank = environment.integer("LOCAL_RANK")};
  if (identity.local_rank.value_or(0) < 0) {
    throw InputError("LOCAL_RANK is negative; correct or unset it");
  }
  identity.rendezvous = master_of(environment, "");
  return identity;
}

// The variables are meant for a torchrun in each pod. PyTorchJob's RANK counts pods, while its
// WORLD_SIZE counts processes.
Identity from_kubeflow(const Evidence& evidence) {
  const Environment& environment = evidence.environment;
  const std::vector<std::string> nodes = split(environment.text("PET_NNODES"), ":");
  const int size = nodes.empty() ? 0 : parse_number<int>(nodes.front()).value_or(0);
  std::optional<int> rank = environment.integer("PET_NODE_RANK");
  rank = rank ? rank : size == 1 ? 0 : environment.integer("RANK");
  if (size < 1 || nodes.front() != nodes.back() || !rank || *rank < 0 || *rank >= size) {
    throw InputError(
        "Kubeflow gives PET_NNODES='{}' and PET_NODE_RANK='{}', as for an elastic job, whose ranks "
        "only torchrun can settle; start `torchrun --no-python convoy ...`, or fix the job's size",
        environment.text("PET_NNODES"), environment.text("PET_NODE_RANK"));
  }
  return {.rank = *rank,
          .size = size,
          .local_rank = std::nullopt,
          .rendezvous = master_of(environment, environment.has("PET_MASTER_ADDR") ? "PET_" : "")};
}

Identity from_tf_config(const Evidence& evidence) {
  Identity identity{.rank = -1, .local_rank = std::nullopt};
  std::vector<std::string> addresses;
  try {
    const auto config = nlohmann::json::parse(evidence.environment.text("TF_CONFIG"));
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

}  // namespace convoy
