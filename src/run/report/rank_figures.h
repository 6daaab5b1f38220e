// All ranks' figures over some steps, in a record whose size does not grow with the job.
#pragma once

#include <span>

#include "base/node_map.h"
#include "run/report/records.h"

namespace convoy {

// It keeps every rank's own figures in a job of up to kMostListedRanks. In a larger one it keeps
// those of the outliers: the busiest, which the others wait for.
class RankFigures {
 public:
  static constexpr int kOutliers = 8;

  struct Row {
    int rank = 0;
    RankMetrics figures;
  };

  RankFigures() = default;
  // Of one rank among so many.
  RankFigures(int rank, int ranks, const RankMetrics& own);
  void merge(const RankFigures& other);

  int ranks() const { return ranks_; }
  bool lists_all() const { return ranks_ <= kMostListedRanks; }
  // By rank, or the busiest first.
  std::span<const Row> rows() const { return std::span(rows_).first(count_); }
  // Each over the ranks that have that figure.
  const RankMetrics& least() const { return least_; }
  const RankMetrics& greatest() const { return greatest_; }
  RankMetrics mean() const;
  // Those three, with their names in files.
  std::array<std::pair<const char*, RankMetrics>, 3> spread() const {
    return {{{"min", least_}, {"mean", mean()}, {"max", greatest_}}};
  }

 private:
  int ranks_ = 0;
  std::size_t count_ = 0;
  std::array<Row, kMostListedRanks> rows_;
  RankMetrics least_, greatest_, sums_, terms_;
};

// The part of its time in which a rank waits for no other.
inline double busy_share(const RankMetrics& own) {
  return (own.data_wait + own.compute) / own.seconds;
}

}  // namespace convoy
