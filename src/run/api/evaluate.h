// Scoring weights on a split.
#pragma once

#include "run/setup/session.h"
#include "run/spec/inference_specs.h"

namespace convoy {

struct ClassScore {
  std::string name;
  std::int64_t samples = 0;
  std::int64_t correct = 0;
  double top1 = 0;  // in percent
};

struct EvalResult {
  std::string split;
  std::int64_t samples = 0;
  // Nothing if the data's classes are not the model's, so that outputs were only saved.
  std::optional<EvalRecord> score;
  std::vector<ClassScore> by_class;  // those that have samples
  double balanced = 0;               // the mean of their top1
};

EvalResult evaluate(const Session& session, const EvalSpec& spec);

}  // namespace convoy
