// The likeliest classes of image files.
#pragma once

#include "run/setup/session.h"
#include "run/spec/inference_specs.h"

namespace convoy {

struct ClassProbability {
  std::string name;
  int index = 0;
  double probability = 0;
};

struct ImagePrediction {
  std::string image;
  std::vector<ClassProbability> top;  // the likeliest first
};

// Rank 0 does it alone, and the others get nothing.
std::vector<ImagePrediction> predict(const Session& session, const PredictSpec& spec);
// Hands each over as it comes, and keeps none.
void predict(const Session& session, const PredictSpec& spec,
             const std::function<void(ImagePrediction)>& take);

}  // namespace convoy
