// Training, and going on with a run.
#pragma once

#include "run/setup/session.h"
#include "run/spec/train_spec.h"

namespace convoy {

struct TrainResult {
  bool stopped = false;  // on request, with a checkpoint that the same spec goes on from
  std::int64_t steps = 0;
  std::optional<double> best_top1;  // in percent; nothing before the first evaluation
  Path weights;                     // the last ones
  std::string summary;              // for people
};

TrainResult train(const Session& session, TrainSpec spec);

}  // namespace convoy
