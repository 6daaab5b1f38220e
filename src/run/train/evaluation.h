// One pass of trained networks over a split.
#pragma once

#include "base/world.h"
#include "run/metrics/prediction.h"
#include "run/train/batch_source.h"
#include "run/train/ensemble.h"

namespace convoy {

// A rank's part of one batch.
struct EvaluatedBatch {
  std::vector<std::int64_t> samples;  // may be none in the last batch
  Outputs outputs;

  std::span<const double> logits(std::size_t position) const {
    const std::size_t width = outputs.logits.size() / samples.size();
    return std::span(outputs.logits).subspan(position * width, width);
  }
};

// There is a source for each member, and all have the same sampler. It communicates with nobody.
void evaluate_all(
    Ensemble& ensemble, std::span<BatchSource* const> sources, Activity& activity,
    const std::function<void(const EvaluatedBatch&)>& use,
    const std::function<bool()>& gives_up = [] { return false; });

// Its targets lie in `row`.
Truth truth_of(const Split& split, std::int64_t sample, std::vector<float>& row);

}  // namespace convoy
