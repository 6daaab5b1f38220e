// Distinguishes an occasional overflow from a run that has diverged.
#pragma once

#include "base/safetensors.h"
#include "base/step_data.h"
#include "run/report/records.h"

namespace convoy {

// All ranks see the same records, so they all throw the same SharedError at the same step.
class DivergenceGuard {
 public:
  static constexpr int kPatience = 10;

  explicit DivergenceGuard(const LossScaling& scaling) : scaling_(scaling) {}

  // Throws after kPatience steps in a row that a lower loss scale cannot mend.
  void observe(const StepRecord& record);
  // Throws if the run ended on such steps: several, or one with no finite `val_loss` to clear it.
  // Likewise if its last step has ruined the weights.
  void finish(double val_loss) const;
  // Whether the last step was one of those.
  bool alarmed() const { return streak_ > 0; }

 private:
  [[noreturn]] void diagnose() const;

  LossScaling scaling_;
  int streak_ = 0;
  StepRecord last_good_;
  StepRecord last_;
};

// Throws an Error naming the first tensor that holds an infinity or a NaN.
void require_finite(const NamedTensors& weights);

}  // namespace convoy
