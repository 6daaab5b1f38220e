// One pass of an engine over a split that is to be scored.
#pragma once

#include <functional>

#include "base/world.h"
#include "run/train/batch_source.h"

namespace convoy {

// A rank's part of one evaluated batch. The engine has its outputs in `slot`.
struct ScoredBatch {
  int slot = 0;
  std::int64_t first = 0;  // sample
  int count = 0;           // may be 0 in the last batch
};

struct EvaluationHooks {
  std::function<void(const HostBatch&)> before = [](const HostBatch& /*batch*/) {};
  std::function<void(const ScoredBatch&)> after = [](const ScoredBatch& /*batch*/) {};
  std::function<bool()> gives_up = [] { return false; };
};

// All ranks call it together, and get the totals of all.
EvalTotals evaluate_all(Engine& engine, BatchSource& batches, World& world,
                        const EvaluationHooks& hooks);

struct Prediction {
  int top_class = 0;  // of tied logits the first, as the Score operation has it
  double probability = 0;
};
Prediction prediction_of(const Engine& engine, const Graph& network, int slot, int position);

}  // namespace convoy
