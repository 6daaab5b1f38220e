// The signs that this process, or the Slurm job around it, has been given GPUs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/environment.h"

namespace convoy {

struct GpuGrant {
  std::string evidence;      // such as SLURM_GPUS_ON_NODE=4
  bool reaches_task = true;  // not in an salloc shell, or in a step that has none of the job's GPUs
};

// Nothing if there is no sign, or if CUDA_VISIBLE_DEVICES has been set to hide all GPUs. Some jobs
// leave no sign in the variables, so where `may_ask_slurm` it falls back on squeue.
std::optional<GpuGrant> find_gpu_grant(const Environment& environment, bool may_ask_slurm);

// Which of the GPUs that CUDA sees are this job's. With --gpu-bind=none Slurm 22.05 leaves
// CUDA_VISIBLE_DEVICES unset, so that without cgroups a task sees other jobs' GPUs too.
std::vector<int> own_gpus(int visible, const Environment& environment);

}  // namespace convoy
