// A step that is lowered for a back end and known to fit it, but has no kernels or memory yet.
#pragma once

#include "compiler/plan/state_layout.h"
#include "compiler/runtime/backend.h"

namespace convoy {

struct StepPlan {
  // Throws if the batch cannot fit.
  StepPlan(Backend& backend, const Network& network, const StepConfig& wanted);

  // For Backend::choose().
  std::vector<Op> operations() const;

  StepConfig config;  // adapted
  int classes;
  StateLayout layout;
  Program training;
  Program evaluation;
};

}  // namespace convoy
