// Describes a convolution to cuDNN, and lists the execution plans that it offers. This needs no
// GPU.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "backend/cuda/cudnn_descriptor.h"
#include "plan/conv_problem.h"

namespace convoy::cuda {

// The ids of x, w and y in a plan's variant pack.
inline constexpr std::array<std::int64_t, 3> kTensorIds = {'x', 'w', 'y'};
inline constexpr std::size_t kWorkspaceCap = std::size_t{512} << 20;

// What to plan for: the GPU of a handle, or else one that is only described.
struct PlanTarget {
  cudnnHandle_t handle = nullptr;
  std::optional<Descriptor> properties;
};

struct ConvPlan {
  Descriptor descriptor;
  std::size_t workspace_bytes = 0;
  bool tensor_cores = false;
  std::string name;  // "engine 5"
};

// Up to `most` plans within the workspace cap, the best first by cuDNN's heuristics. Every one sums
// in fp32, and in true fp32 none uses tensor cores.
std::vector<ConvPlan> list_plans(const ConvProblem& problem, const PlanTarget& target,
                                 std::size_t most);

// "forward bf16 x=256x56x56x64 w=64x3x3x64 stride=1 pad=1": all that a plan depends on.
std::string signature_of(const ConvProblem& problem);

}  // namespace convoy::cuda
