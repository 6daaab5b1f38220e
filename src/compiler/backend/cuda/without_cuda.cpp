// What a build without CUDA has in the back end's place.
#include "base/error.h"
#include "compiler/backend/cuda/cuda_backend.h"

namespace convoy {
namespace {

constexpr const char* kObstacle = "this Convoy was built without CUDA";

}  // namespace

GpuSurvey survey_gpus() { return {.obstacle = kObstacle, .built_with_cuda = false}; }

Gpu describe_gpu(int /*index*/) { throw Error("{}", kObstacle); }

void open_gpu(const Gpu& /*gpu*/) { throw Error("{}", kObstacle); }

std::unique_ptr<Backend> make_cuda_backend(World& /*world*/, const Gpu& /*gpu*/,
                                           const CudaOptions& /*options*/) {
  throw Error("{}", kObstacle);
}

}  // namespace convoy
