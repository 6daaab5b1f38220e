#include "launch/device_choice.h"

#include "base/error.h"

namespace convoy {
namespace {

// The variable that shows that this process was given a GPU, as NAME=value.
std::optional<std::string> gpu_grant(const Environment& environment) {
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "SLURM_STEP_GPUS", "SLURM_JOB_GPUS"}) {
    if (const std::optional<std::string> value = environment.get(name)) {
      const bool hidden = value->empty() || *value == "-1" || *value == "NoDevFiles";
      return hidden ? std::nullopt : std::optional(fmt::format("{}={}", name, *value));
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<int> choose_gpu(const GpuSurvey& survey, bool required, int local_rank,
                              const Environment& environment) {
  if (survey.count > 0) {
    // A task that sees one GPU takes it, and one that sees the node's takes its own. With too few
    // to go round, check_placements names the ranks that collide.
    return local_rank % survey.count;
  }
  if (!survey.remedy.empty()) {
    throw InputError("the GPU cannot be used: {}; {}, or pass --device cpu", survey.obstacle,
                     survey.remedy);
  }
  const std::optional<std::string> grant = gpu_grant(environment);
  if (!survey.built_with_cuda && (grant || required)) {
    throw InputError(
        "this task is to use a GPU ({}), but {}; build it with `scripts/quickstart --cuda`, or "
        "pass --device cpu",
        grant.value_or("--device cuda"), survey.obstacle);
  }
  if (grant) {
    throw InputError(
        "this task was granted a GPU ({}) but cannot open it: {}; check nvidia-smi on this node "
        "and in the container, or pass --device cpu",
        *grant, survey.obstacle);
  }
  if (required) {
    throw InputError(
        "--device cuda needs a GPU, but {}; ask for one (srun --gpus-per-task=1), or pass "
        "--device cpu",
        survey.obstacle);
  }
  return std::nullopt;
}

}  // namespace convoy
