// metrics.jsonl: one JSON object a line, written as it happens.
#pragma once

#include "base/file.h"
#include "run/report/observer.h"
#include "run/report/rank_figures.h"

namespace convoy {

inline constexpr const char* kMetricsFile = "metrics.jsonl";

class MetricsLog {
 public:
  // Goes on after `step`, and drops what a killed job wrote beyond it: later steps, a torn line,
  // and that step's evaluation unless it is `evaluated`.
  MetricsLog(const Path& path, std::int64_t step, bool evaluated);

  // From now on it hears of each line too.
  void copy_to(Observer& observer) { observer_ = &observer; }

  // Only an evaluation, or a large job's figures, allocate. JSON has no NaN: a figure that is not
  // finite is null.
  void write(const StepRecord& record);
  void write(const EvalRecord& record);
  void write(const GoalRecord& record);
  void write(const StepRecord& last, const RankFigures& figures);
  // Safe beside a write from another thread.
  void sync() const { file_.sync(); }

 private:
  void put(std::string_view line);

  File file_;
  Observer* observer_ = nullptr;
};

// A JSON parser would take seconds over a million of these flat lines. `key` ends with its colon.
double number_after(std::string_view line, std::string_view key);
// The run's seconds when the ranks' figures were last written, or 0.
double last_elapsed(const Path& path);

}  // namespace convoy
