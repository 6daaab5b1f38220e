#include "run/launch/launchers.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace convoy {
namespace {

constexpr int kLargestWorld = 1 << 16;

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

bool is_beside_slurm(const Environment& environment) {
  return environment.integer("SLURM_STEP_NUM_TASKS").value_or(1) == 1;
}

// Slurm's plugins pmi2 and cray_shasta repeat the step's numbers in these launchers' variables.
bool repeats_the_step(const Environment& environment) {
  return environment.has("SLURM_STEP_NUM_TASKS") &&
         (!environment.has("PMI_SIZE") ||
          environment.get("PMI_SIZE") == environment.get("SLURM_STEP_NUM_TASKS"));
}

struct Launcher {
  const char* names;  // the first is its own
  Scope scope;
  bool (*started_this)(const Environment&);
  Identity (*read)(const Evidence&);
};

// The innermost first: mpirun's ranks inherit the variables of the Slurm step that holds its
// daemon. A batch script has SLURM_NTASKS too, but no peers, so only a step's variables count.
using Variables = const Environment&;
// clang-format off
constexpr Launcher kLaunchers[] = {
    {"torchrun", Scope::process, [](Variables set) { return set.has("TORCHELASTIC_RUN_ID"); },
     from_torchrun},
    {"mpirun openmpi", Scope::process,
     [](Variables set) { return set.has("OMPI_COMM_WORLD_SIZE"); }, from_open_mpi},
    {"pals", Scope::process,
     [](Variables set) { return set.has("PALS_RANKID") && !repeats_the_step(set); }, from_pals},
    {"hydra mpich pmi", Scope::process,
     [](Variables set) {
       return set.has("MPI_LOCALNRANKS") || set.has("MPI_LOCALRANKID") ||
              (set.has("PMI_SIZE") && !repeats_the_step(set));
     }, from_hydra},
    {"kubeflow", Scope::container,
     [](Variables set) {
       return set.has("PET_NNODES") && !set.has("LOCAL_RANK") && is_beside_slurm(set);
     }, from_kubeflow},
    {"env", Scope::container,
     [](Variables set) { return is_beside_slurm(set) && has_ranks_of_its_own(set); },
     from_variables},
    {"srun slurm", Scope::task, [](Variables set) { return set.has("SLURM_STEP_NUM_TASKS"); },
     from_slurm},
    {"tf-config", Scope::container, [](Variables set) { return !set.text("TF_CONFIG").empty(); },
     from_tf_config},
    {"none", Scope::task, [](Variables /*set*/) { return true; },
     [](const Evidence& /*evidence*/) { return Identity(); }}};
// clang-format on

// A variable that is above this number in a job of several processes.
struct Sign {
  const char* variable;
  int above;
  const char* launcher;
};
constexpr Sign kSigns[] = {{"MV2_COMM_WORLD_SIZE", 1, "MVAPICH's mpirun_rsh"},
                           {"JSM_NAMESPACE_SIZE", 1, "jsrun"},
                           {"FLUX_JOB_SIZE", 1, "Flux"},
                           {"HOROVOD_SIZE", 1, "Horovod"},
                           {"SM_HOST_COUNT", 1, "SageMaker"},
                           {"PET_NNODES", 1, "Kubeflow"},
                           {"PET_NODE_RANK", 0, "Kubeflow"},
                           {"PALS_RANKID", 0, "Cray's PALS"},
                           {"PMIX_RANK", 0, "a PMIx launcher"},
                           {"PMI_RANK", 0, "a PMI launcher"},
                           {"PMI_ID", 0, "a PMI launcher"},
                           {"OMPI_COMM_WORLD_RANK", 0, "Open MPI's mpirun"},
                           {"SLURM_PROCID", 0, "srun"},
                           {"LOCAL_WORLD_SIZE", 1, "a PyTorch launcher"},
                           {"RANK", 0, "a PyTorch launcher"},
                           {"LOCAL_RANK", 0, "a PyTorch launcher"},
                           {"NODE_RANK", 0, "a PyTorch launcher"}};

void require_no_sign_of_peers(const Environment& environment) {
  for (const auto& [variable, above, launcher] : kSigns) {
    if (parse_number<int>(environment.text(variable)) > above) {
      throw InputError(
          "{}={} shows that {} started this as part of a larger job, whose ranks Convoy cannot "
          "find; set RANK, WORLD_SIZE and MASTER_ADDR, or pass --launcher none to run alone",
          variable, environment.text(variable), launcher);
    }
  }
}

}  // namespace

std::vector<std::string> launcher_names() {
  std::vector<std::string> names;
  for (const Launcher& launcher : kLaunchers) {
    std::ranges::copy(split(launcher.names, " "), std::back_inserter(names));
  }
  return names;
}

Identity identify(const Evidence& evidence, const std::string& name) {
  const Launcher& launcher = *std::ranges::find_if(kLaunchers, [&](const Launcher& row) {
    return name.empty() ? row.started_this(evidence.environment)
                        : std::ranges::count(split(row.names, " "), name) > 0;
  });
  Identity identity = launcher.read(evidence);
  identity.launcher = split(launcher.names, " ").front();
  identity.scope = launcher.scope;
  if (identity.size > kLargestWorld) {
    throw InputError("the launcher's variables give {} ranks, and the limit is {}; correct them",
                     identity.size, kLargestWorld);
  }
  if (name.empty() && identity.size == 1 && identity.rank == 0 &&
      launcher.scope != Scope::process) {
    require_no_sign_of_peers(evidence.environment);
  }
  return identity;
}

}  // namespace convoy
