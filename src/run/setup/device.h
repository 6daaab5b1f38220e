// Choosing this rank's device, and opening its back end.
#pragma once

#include <memory>

#include "compiler/backend/cuda/cuda_backend.h"
#include "compiler/plan/state_layout.h"
#include "compiler/runtime/step_plan.h"
#include "run/checkpoint/checkpoint.h"
#include "run/launch/site.h"
#include "run/setup/session.h"
#include "run/spec/shared_options.h"

namespace convoy {

inline constexpr int kCpuWorkers = 2;  // which take turns with the compute threads

struct Device {
  std::unique_ptr<Backend> backend;
  DeviceKind kind = DeviceKind::cpu;  // never automatic
  Precision precision = Precision::fp32;
  std::optional<Gpu> gpu;
  bool capture = true;
  Fusion fusion = Fusion::automatic;
  int workers = 1;  // for the loader
  Platform platform;
  CudaOptions cuda;
  std::vector<Placement> placements;  // of all ranks

  // Sets what the device decides of a step.
  void configure(StepConfig& config) const;
  // Records what "auto" has come to.
  void record_in(DeviceOptions& options) const;
};

// All ranks call it together. `workers` are those that the user has asked for, and `spare_cache` is
// as in CudaOptions.
Device open_device(const Session& session, const DeviceOptions& options,
                   std::optional<int> workers = {}, const Path& spare_cache = {});

// Plans a step, and has the back end choose its engines for so many `steps`. All ranks call it
// together, and `plan` must not communicate.
StepPlan settle_step(World& world, Backend& backend, double steps,
                     const std::function<StepPlan()>& plan);

}  // namespace convoy
