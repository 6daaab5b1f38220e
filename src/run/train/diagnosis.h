// Collects an evaluation's predictions, and finds what it confuses.
#pragma once

#include "run/report/records.h"
#include "run/train/evaluation.h"

namespace convoy {

class Predictions {
 public:
  explicit Predictions(const Split& split) : split_(split), values_(2 * split.size()) {}

  void take(const Engine& engine, const Graph& network, const ScoredBatch& batch);
  // All ranks call it together, once each has taken its batches.
  void gather(World& world) { world.sum(values_.data(), values_.size(), DType::f32); }
  Diagnosis diagnose(const EvalRecord& record, const Transform& transform) const;

 private:
  int predicted(std::int64_t sample) const { return static_cast<int>(values_[2 * sample]); }
  float probability(std::int64_t sample) const { return values_[2 * sample + 1]; }

  const Split& split_;
  std::vector<float> values_;  // zero for other ranks' samples
};

}  // namespace convoy
