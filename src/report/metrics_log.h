// metrics.jsonl: one JSON object a line, written as it happens.
#pragma once

#include "base/file.h"
#include "report/records.h"

namespace convoy {

class MetricsLog {
 public:
  explicit MetricsLog(const Path& path) : file_(File::create(path)) {}

  // These allocate nothing. JSON has no NaN: a loss that is not finite is null.
  void write(const StepRecord& record);
  void write(const EvalRecord& record);

 private:
  File file_;
};

}  // namespace convoy
