// Reads each launcher's variables. launchers.cpp has the table that says whose count.
#pragma once

#include "run/comm/connection.h"
#include "run/launch/identity.h"

namespace convoy {

struct Evidence {
  const Environment& environment;
  std::string host_name;
  MpiFamily mpi = linked_mpi();
};

// These throw an InputError if variables are missing, or contradict each other.
Identity from_slurm(const Evidence& evidence);
Identity from_open_mpi(const Evidence& evidence);
Identity from_hydra(const Evidence& evidence);
Identity from_pals(const Evidence& evidence);
Identity from_torchrun(const Evidence& evidence);
Identity from_kubeflow(const Evidence& evidence);
Identity from_variables(const Evidence& evidence);
Identity from_tf_config(const Evidence& evidence);

}  // namespace convoy
