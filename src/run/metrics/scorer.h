// Scores a split, sample by sample, on any number of ranks. Its memory grows with the outputs and
// with the samples, and never with their product.
#pragma once

#include "run/metrics/ranking.h"

namespace convoy {

struct Assessment {
  Scores scores;
  Diagnosis diagnosis;  // whose mistakes have neither names nor pictures yet
};

class Scorer {
 public:
  // With many classes it leaves out the AUC, unless that is among the `wanted` metrics.
  Scorer(Objective objective, std::vector<std::string> outputs, std::int64_t samples,
         std::span<const Metric> wanted = {});

  // Logits, or a regression's values in their own units.
  void add(std::int64_t sample, std::span<const double> outputs, const Truth& truth);
  // All ranks call it together, and get the same. Nothing if some samples were left out.
  std::optional<Assessment> finish(World& world);

 private:
  // All that ranks sum is doubles.
  struct Totals {
    double samples = 0;
    double loss = 0;
    double among_five = 0;
  };
  struct Sums {
    double have = 0;  // these three for classes and tags
    double said = 0;
    double right = 0;
    double absolute_error = 0;
    double squared_error = 0;
    double truth = 0;  // these two of standardised targets
    double squared_truth = 0;
  };
  struct Miss {
    double gravity;
    std::int64_t sample;
    std::int32_t label;
    std::int32_t predicted;
    double value;
    double truth;
  };
  struct Dot {
    std::int64_t sample;
    std::int64_t output;
    std::array<float, 2> place;
  };

  void add_class(std::int64_t sample, std::span<const double> logits, const Truth& truth);
  void add_tags(std::int64_t sample, std::span<const double> logits, const Truth& truth);
  void add_values(std::int64_t sample, std::span<const double> values, const Truth& truth);
  void note(const Miss& miss);
  void keep_gravest();
  void measure_counts(World& world, Assessment& result);
  void measure_errors(World& world, Diagnosis& diagnosis);

  Objective objective_;
  std::vector<std::string> names_;
  std::int64_t samples_;
  Totals totals_;
  std::vector<Sums> sums_;  // by output
  std::optional<Ranking> ranking_;
  std::vector<std::array<std::int32_t, 2>> pairs_;  // of a label and a prediction
  std::vector<Miss> misses_;
  std::vector<Dot> dots_;
};

}  // namespace convoy
