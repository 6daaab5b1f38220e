// What a run reports.
#pragma once

#include <cstdint>

#include "base/step_data.h"

namespace convoy {

// Steps and epochs count from 1.
struct StepRecord {
  std::int64_t step = 0;
  std::int64_t epoch = 0;
  double loss = 0;  // the mean over the global batch
  double lr = 0;
  double seconds = 0;  // since the previous step ended
  double images_per_s = 0;
  double loss_scale = 1;
  bool skipped = false;
};

struct EvalRecord {
  std::int64_t step = 0;
  std::int64_t epoch = 0;
  EvalTotals totals;  // over all ranks

  double loss() const { return totals.loss / totals.samples; }
  double top1() const { return 100 * totals.top1 / totals.samples; }
  double top5() const { return 100 * totals.top5 / totals.samples; }
};

}  // namespace convoy
