// Predictions for image files, or for a split of shards.
#pragma once

#include <functional>

#include "run/setup/session.h"
#include "run/spec/inference_specs.h"

namespace convoy {

struct PredictedOutput {
  std::string name;
  int index = 0;
  double value = 0;  // a probability, or a target in its own units
};

struct ImagePrediction {
  std::string image;
  Task task = Task::classes;
  // The likeliest classes or tags first, with every tag that is predicted; or all targets.
  std::vector<PredictedOutput> top;
  std::vector<std::string> weights;
};

// The ranks share the work, and rank 0 gets the results.
std::vector<ImagePrediction> predict(const Session& session, const PredictSpec& spec);
// Hands each over as it comes, and keeps none. `take` may be empty.
void predict(const Session& session, const PredictSpec& spec,
             const std::function<void(ImagePrediction)>& take);

}  // namespace convoy
