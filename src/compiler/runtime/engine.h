// A network on a back end: its state, its programs, and a ring of batches on their way to it.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "base/batch.h"
#include "compiler/runtime/device_state.h"
#include "compiler/runtime/executor.h"
#include "compiler/runtime/step_plan.h"

namespace convoy {

// A batch goes: fill batches()[slot], train() or evaluate(), collect(), and the slot is free again.
// Only collect() waits, so the host can keep several steps queued.
class Engine {
 public:
  // Prepares and allocates, and communicates with nobody.
  Engine(Backend& backend, StepPlan plan, int slots);

  // The state in which a run starts from these weights, as the bytes of a HostState.
  std::vector<std::byte> initial_state(const NamedTensors& weights) const;
  // Warms up, captures and loads the state. All ranks call it together.
  void start(std::vector<std::byte> host, const Normalisation& normalisation);

  const std::vector<HostBatch>& batches() const { return batches_; }
  // From here on, train() takes images of this shape: the network's, as at first, or one of the
  // config's others.
  void train_on(const Shape& image);
  void train(int slot, double lr);
  void evaluate(int slot);
  // Raises StepState::stop on every rank, from the next step that this one submits.
  void vote_to_stop();
  // The state as it was right after the slot's step.
  StepState collect(int slot);
  // Likewise, from a slot that was collected.
  StepClock clock(int slot) const;
  // One sample's part of the layout's logits or features, from a slot that was collected.
  std::vector<double> output(int slot, const Tensor& tensor, int position) const;

  bool holds_dataset() const { return config_.resident_samples > 0; }
  int steps_in_flight() const { return steps_in_flight_; }
  const StepConfig& config() const { return config_; }
  const StateLayout& layout() const { return layout_; }
  DeviceState& state() { return state_; }
  Executor& training() { return training_[size_]; }
  // Of the steps at all sizes. Ranks that differ in it would hang.
  std::string collective_signature() const;
  std::size_t device_bytes() const;
  // Once it has started.
  FastPaths fast_paths() const;

 private:
  struct BatchSlot {
    Allocation batch;
    Allocation result;
    Allocation outputs;
    Event done;
  };

  std::size_t arena_bytes() const;

  void add_slot();
  void capture(Executor& executor, const Shape& image, const std::string& subject);
  void run(Executor& executor, const Tensor& images, int slot);

  Backend& backend_;
  StepConfig config_;
  int classes_;
  int steps_in_flight_;
  std::vector<std::string> folds_;  // for people
  StateLayout layout_;
  std::vector<Shape> images_;      // that it trains on, the network's first
  std::deque<Executor> training_;  // for each of those
  std::size_t size_ = 0;           // the one in use
  Executor evaluation_;
  Executor refresh_;
  Allocation arena_;
  DeviceState state_;
  Allocation staging_;
  Event staged_;
  Event unstaged_;
  std::vector<BatchSlot> slots_;
  std::vector<HostBatch> batches_;
};

}  // namespace convoy
