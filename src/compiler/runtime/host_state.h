// The saved part of a device's state, in host memory, and its tensors under PyTorch's names.
#pragma once

#include <span>

#include "base/safetensors.h"
#include "compiler/plan/state_layout.h"

namespace convoy {

class HostState {
 public:
  // `bytes` holds layout.saved_bytes(). Neither is copied.
  HostState(const StateLayout& layout, std::byte* bytes) : layout_(layout), bytes_(bytes) {}

  // A state dict, in the type of the master weights.
  NamedTensors weights() const;
  // Another of the moving averages; empty if none are kept.
  NamedTensors averages() const;
  // Each parameter's NAME.momentum_buffer, or NAME.exp_avg and NAME.exp_avg_sq.
  NamedTensors moments() const;
  StepState& step() const { return *reinterpret_cast<StepState*>(bytes_ + layout_.step.offset); }

  // Throws an InputError if a tensor is missing or has another shape.
  void set_weights(const NamedTensors& weights);
  void set_averages(const NamedTensors& averages);
  // Returns whether they were this optimizer's. If not, nothing changes.
  bool set_moments(const NamedTensors& moments);

 private:
  NamedTensors state_dict(const Tensor& parameters, const Tensor& running) const;
  HostTensor get(const Tensor& flat, const Slot& slot) const;
  void set(const Tensor& flat, const Slot& slot, const NamedTensors& tensors,
           const std::string& name);

  const StateLayout& layout_;
  std::byte* bytes_;
};

}  // namespace convoy
