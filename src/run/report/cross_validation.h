// Runs that differ in nothing but their fold.
#pragma once

#include "run/report/history.h"
#include "run/report/html.h"

namespace convoy {

struct CrossValidation {
  std::string label;                 // what sets it apart from others; may be empty
  std::vector<const History*> runs;  // those that have finished, by fold
  std::vector<int> missing;          // the other folds

  struct Spread {
    double mean;
    double deviation;  // of a sample
  };
  // Over the folds' best weights, or their last ones.
  Spread spread(const Metric& metric, bool of_last = false) const;
  std::vector<Metric> metrics() const;
  // Nothing unless each fold has its diagnosis.
  std::optional<Diagnosis> diagnosis() const;

  // A row a metric, with the mean and deviation of the best weights and of the last.
  html::Rows table() const;
  // "5 of 5 folds", or which are missing.
  std::string state() const;
  // The folds' own files of predictions, if all are there.
  std::vector<Path> predictions() const;
};

std::vector<CrossValidation> cross_validations(const std::vector<History>& runs);

// For summarise()'s table: rows called mean and sd, for each.
void add_spreads(html::Rows& rows, std::span<const CrossValidation> all);

}  // namespace convoy
