// Training, and going on with a run.
#pragma once

#include "run/setup/session.h"
#include "run/spec/train_spec.h"

namespace convoy {

struct TrainResult {
  bool stopped = false;  // on request, with a checkpoint that the same spec goes on from
  std::int64_t steps = 0;
  std::string best_by;         // a metric's key
  std::optional<double> best;  // nothing before the first evaluation
  Path weights;                // the last ones
  std::string summary;         // for people
};

TrainResult train(const Session& session, TrainSpec spec);

}  // namespace convoy
