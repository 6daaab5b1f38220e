// Convolutions on the GPU: chooses a cuDNN engine for each.
#pragma once

#include <map>

#include "backend/cuda/cuda_backend.h"
#include "backend/cuda/cudnn_plans.h"
#include "backend/cuda/engine_cache.h"
#include "backend/cuda/handles.h"

namespace convoy::cuda {

class Convolutions {
 public:
  // The workspace, and room for sums.
  static std::size_t scratch_bound(const ConvProblem& problem) {
    return workspace_cap(problem) + (std::size_t{1} << 20);
  }

  // The kernels run on `stream`, and must not outlive this. Timings are fit to be
  // cached only if no other rank is using the GPU.
  Convolutions(cudaStream_t stream, const Gpu& gpu, const CudaOptions& options, bool writes_cache);

  Kernel prepare(const ConvProblem& problem);
  // Fused only if an engine plans, proves right and beats the two parts.
  Kernel prepare(const ConvStats& op);

 private:
  ConvPlan choose(const ConvProblem& problem, const std::string& signature);
  std::optional<ConvPlan> choose_fused(const ConvStats& op, const std::string& signature);
  std::optional<ConvPlan> fastest(ConvProblem problem);
  std::optional<ConvPlan> fastest_fused(ConvStats op);
  std::optional<ConvPlan> first_plan(const ConvProblem& problem, const PlanRequest& request) const;
  Kernel kernel(const ConvPlan& plan, const ConvProblem& problem, const Tensor& sums = {}) const;
  Kernel apart(const ConvStats& op);

  cudaStream_t stream_;
  bool deterministic_;
  Owned<cudnnHandle_t, cudnnDestroy> handle_;
  EngineCache cache_;
  // By signature.
  std::map<std::string, ConvPlan> plans_;
  std::map<std::string, std::optional<ConvPlan>> fused_plans_;
};

}  // namespace convoy::cuda
