// Scoring weights on a split.
#pragma once

#include "run/setup/session.h"
#include "run/spec/inference_specs.h"

namespace convoy {

struct EvalResult {
  std::string split;
  std::int64_t samples = 0;
  std::vector<std::string> weights;
  // These two are empty if the data's classes are not the model's, so that outputs were only saved.
  Scores scores;
  Diagnosis diagnosis;
  // The name and the output of each of the data's classes that has samples, or tags, or targets.
  std::vector<std::pair<std::string, int>> by_class;
};

EvalResult evaluate(const Session& session, const EvalSpec& spec);

// For people: a table by class, any doubts, and then the scores.
std::string describe(const EvalResult& result);

}  // namespace convoy
