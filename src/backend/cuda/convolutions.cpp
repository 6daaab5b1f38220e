#include "backend/cuda/convolutions.h"

#include <map>

#include "backend/cuda/cudnn_plans.h"
#include "backend/cuda/handles.h"

namespace convoy::cuda {
namespace {

// A plan with its variant pack, which is made again only if the addresses change.
class BoundPlan {
 public:
  BoundPlan(cudnnHandle_t handle, const ConvProblem& problem, const ConvPlan& plan)
      : handle_(handle), problem_(problem), plan_(plan.descriptor) {}

  void operator()(const Launch& launch) {
    const std::array addresses = {launch.at(problem_.x), launch.at(problem_.w),
                                  launch.at(problem_.y)};
    void* workspace = launch.scratch;
    if (!pack_ || addresses != addresses_ || workspace != workspace_) {
      pack_ = Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
                  .set_array(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, std::span(kTensorIds))
                  .set_array(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, std::span(addresses))
                  .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, workspace)
                  .finalize();
      addresses_ = addresses;
      workspace_ = workspace;
    }
    check(cudnnBackendExecute(handle_, plan_.get(), pack_->get()), "cudnnBackendExecute");
  }

 private:
  cudnnHandle_t handle_;
  ConvProblem problem_;
  Descriptor plan_;
  std::optional<Descriptor> pack_;
  std::array<void*, 3> addresses_{};
  void* workspace_ = nullptr;
};

}  // namespace

struct Convolutions::Library {
  Owned<cudnnHandle_t, cudnnDestroy> handle;
  std::map<std::string, ConvPlan> plans;  // by signature
};

Convolutions::Convolutions(cudaStream_t stream) : library_(std::make_unique<Library>()) {
  cudnnHandle_t handle = nullptr;
  check(cudnnCreate(&handle), "cudnnCreate");
  library_->handle.reset(handle);
  check(cudnnSetStream(handle, stream), "cudnnSetStream");
}

Convolutions::~Convolutions() = default;

Kernel Convolutions::prepare(const ConvProblem& problem) {
  cudnnHandle_t handle = library_->handle.get();
  const std::string signature = signature_of(problem);
  if (!library_->plans.contains(signature)) {
    const std::vector<ConvPlan> plans = list_plans(problem, {handle}, 1);
    if (plans.empty()) {
      throw InputError(
          "cuDNN has no engine for the convolution {}; lower the batch size, or try "
          "another --precision",
          signature);
    }
    library_->plans.emplace(signature, plans.front());
  }
  const ConvPlan& plan = library_->plans.at(signature);
  return {BoundPlan(handle, problem, plan), plan.workspace_bytes, plan.name};
}

}  // namespace convoy::cuda
