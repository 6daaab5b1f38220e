// AUC and average precision, exactly, without sorting or sharing all scores.
//
// Both follow from how many samples score at or between the scores of an output's positives. So the
// ranks exchange only the positives, and then each counts its own scores, which wait in a Spill.
#pragma once

#include "base/spill.h"
#include "base/world.h"
#include "run/metrics/diagnosis.h"
#include "run/metrics/prediction.h"

namespace convoy {

class Ranking {
 public:
  explicit Ranking(std::size_t outputs) : outputs_(outputs) {}

  // A score is (logit - peak) - tail.
  void add(std::span<const double> outputs, double peak, double tail, const Truth& truth);
  // All ranks call it together, with a diagnosis that has its counts. It adds figures and traces.
  void finish(World& world, Diagnosis& diagnosis);

 private:
  struct Positive {
    std::int64_t output = 0;
    double score = 0;

    auto operator<=>(const Positive&) const = default;
  };
  // At one of the positives' scores, and from there up to the next.
  struct Level {
    double tied = 0;
    double above = 0;
  };

  void find_thresholds(std::vector<Positive> all);
  void count_scores();
  // Returns the AUC and the average precision.
  std::array<double, 2> measure(std::size_t output, const Diagnosis& diagnosis, Trace* trace) const;

  std::size_t outputs_;
  Spill rows_;
  std::vector<Positive> positives_;
  std::vector<std::size_t> starts_;  // of each output's part of the next three
  std::vector<double> thresholds_;   // rising
  std::vector<double> hits_;         // positives at each
  std::vector<Level> levels_;
};

}  // namespace convoy
