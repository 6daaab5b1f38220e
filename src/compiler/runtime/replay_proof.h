// Decides whether a recorded program computes what its eager launch does.
#pragma once

#include "compiler/runtime/device_state.h"

namespace convoy {

// A program's surroundings. The proof overwrites the state.
struct ReplayRig {
  DeviceState& state;
  const StateLayout& layout;
  const StepConfig& config;
  int classes;
  bool trains;
  Tensor images;  // that it reads
  Work ready;  // wipes what an earlier launch left in the arena, and takes up the state's weights
};

// Runs both on made-up weights and images, the same number of times whatever comes of it, since
// they may communicate. Master weights must be fp32.
std::optional<std::string> find_replay_fault(const ReplayRig& rig, const Work& eager,
                                             const Work& replay);

}  // namespace convoy
