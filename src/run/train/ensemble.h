// One or more networks that see the same batch, and perhaps its mirror image, and give one answer.
#pragma once

#include "compiler/runtime/engine.h"

namespace convoy {

// Of some samples, without padding.
struct Outputs {
  std::vector<double> logits;   // for a regression, values in the targets' units
  std::vector<float> features;  // in PyTorch's order
};

class Ensemble {
 public:
  struct Member {
    Engine* engine;
    const Graph* network;
    TargetScale scale;
    std::vector<std::int32_t> columns;  // its output for each of the ensemble's; empty for all
  };

  // Their engines have equally many slots.
  Ensemble(std::vector<Member> members, Task task, bool mirrors)
      : members_(std::move(members)), task_(task), mirrors_(mirrors) {}

  std::size_t outputs() const;
  // For each sample. Only a single network that does not train has any, of the image as it is.
  std::size_t features() const;
  int steps_in_flight() const { return members_.front().engine->steps_in_flight(); }

  // Once each engine has the batch in that slot.
  void submit(int slot);
  // Of the first `count` positions. Several answers become the mean of their probabilities or
  // values; the logits are then those of that mean.
  Outputs collect(int slot, int count);

 private:
  std::vector<double> logits_of(const Member& member, int slot, int count) const;
  std::vector<float> features_of(int slot, int count) const;
  std::vector<double> mean_of(std::span<const std::vector<double>> answers) const;

  std::vector<Member> members_;
  Task task_;
  bool mirrors_;
};

}  // namespace convoy
