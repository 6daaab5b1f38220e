// Lists the execution plans that cuDNN offers for a convolution. This needs no GPU.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/cuda/cudnn_graph.h"

namespace convoy::cuda {

// 512 MiB. TF32 engines work on rounded copies of their operands, and get room for those too.
std::size_t workspace_cap(const ConvProblem& problem);

// What to plan for: the GPU of a handle, or else one that is only described.
struct PlanTarget {
  cudnnHandle_t handle = nullptr;
  std::optional<Descriptor> properties;
};

struct PlanRequest {
  std::size_t most = 1;
  bool deterministic = false;
  bool statistics = false;  // the forward pass also writes two fp32 vectors of sums
  std::string name;         // if set, only the plan of this name will do
};

struct ConvPlan {
  Descriptor descriptor;
  std::size_t workspace_bytes = 0;
  bool tensor_cores = false;
  std::string name;  // the engine and its knobs: "engine 5 2=3 14=0"
};

// Plans within the workspace cap: the best on tensor cores, and then the rest as cuDNN's heuristics
// rank them. All multiply directly and sum in fp32, and in true fp32 none uses tensor cores.
std::vector<ConvPlan> list_plans(const ConvProblem& problem, const PlanTarget& target,
                                 const PlanRequest& request);

}  // namespace convoy::cuda
