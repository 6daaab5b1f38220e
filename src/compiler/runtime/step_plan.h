// A step that is lowered for a back end and known to fit it, but has no kernels or memory yet.
#pragma once

#include "compiler/plan/state_layout.h"
#include "compiler/runtime/backend.h"

namespace convoy {

struct StepPlan {
  // Throws if the batch cannot fit.
  StepPlan(Backend& backend, const Graph& network, const StepConfig& wanted);

  // With these rewrites barred too.
  StepPlan without(Backend& backend, const std::set<std::string>& rewrites) const;
  // For Backend::choose().
  std::vector<Op> operations() const;

  Graph network;
  StepConfig config;  // adapted
  StateLayout layout;
  std::vector<Program> training;  // as at_each_size() has them
  Program evaluation;
};

}  // namespace convoy
