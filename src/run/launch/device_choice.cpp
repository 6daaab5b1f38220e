#include "run/launch/device_choice.h"

#include "base/container.h"
#include "base/error.h"
#include "run/launch/gpu_grant.h"

namespace convoy {

std::optional<GpuChoice> choose_gpu(const GpuSurvey& survey, bool required, int local_rank,
                                    const Environment& environment) {
  if (survey.count > 0) {
    // A task that sees one GPU takes it, and one that sees the node's takes its own. With too few
    // to go round, check_placements names the ranks that collide.
    const std::vector<int> own = own_gpus(survey.count, environment);
    return GpuChoice{own[local_rank % own.size()], static_cast<int>(own.size())};
  }
  if (!survey.remedy.empty()) {
    const std::string message = fmt::format("the GPU cannot be used: {}; {}, or pass --device cpu",
                                            survey.obstacle, survey.remedy);
    survey.is_sick ? throw NodeFault("{}", message) : throw InputError("{}", message);
  }
  // One question from each node is enough, since the ranks fail together.
  const std::optional<GpuGrant> grant = find_gpu_grant(environment, local_rank == 0 && !required);
  if (grant && !grant->reaches_task) {
    throw InputError(
        "this Slurm job holds GPUs ({}), but this process has none of them; start it with srun "
        "--gpus-per-task=1 --gpu-bind=none{}, or pass --device cpu",
        grant->evidence, survey.built_with_cuda ? "" : " from a build with CUDA");
  }
  if (!survey.built_with_cuda && (grant || required)) {
    throw InputError(
        "this task is to use a GPU ({}), but {}; build it with `scripts/quickstart --cuda`{}, "
        "or pass --device cpu",
        grant ? grant->evidence : "--device cuda", survey.obstacle,
        in_container() ? ", use an image from `enroot/build cuda`" : "");
  }
  if (grant) {
    throw NodeFault(
        "this task was granted a GPU ({}) but cannot open it: {}; check nvidia-smi on this node "
        "and in the container, or pass --device cpu",
        grant->evidence, survey.obstacle);
  }
  if (required) {
    throw InputError(
        "--device cuda needs a GPU, but {}; ask for one (srun --gpus-per-task=1 "
        "--gpu-bind=none), or pass --device cpu",
        survey.obstacle);
  }
  return std::nullopt;
}

}  // namespace convoy
