// Follows a command as it works: its messages, and a training's steps and evaluations.
#pragma once

#include "base/logger.h"
#include "run/report/job_log.h"
#include "run/report/records.h"

namespace convoy {

// These are called on rank 0, between steps, so what they do holds up training.
class Observer : public Logger {
 public:
  // `log_every` is how often the user wants to hear of a step.
  virtual void on_start(const JobRecord& /*job*/, std::int64_t /*log_every*/) {}
  virtual void on_step(const StepRecord& /*record*/) {}
  virtual void on_eval(const EvalRecord& /*record*/) {}
  // Each line that metrics.jsonl gets, with its line break.
  virtual void on_record(std::string_view /*json*/) {}
};

}  // namespace convoy
