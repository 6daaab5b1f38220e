#include "run/report/rank_figures.h"

#include <algorithm>
#include <cmath>

namespace convoy {

RankFigures::RankFigures(int rank, int ranks, const RankMetrics& own)
    : ranks_(ranks), count_(1), rows_{{{rank, own}}}, least_(own), greatest_(own) {
  for (const auto& [name, field, is_time] : kRankMetrics) {
    terms_.*field = std::isfinite(own.*field) ? 1 : 0;
    sums_.*field = std::isfinite(own.*field) ? own.*field : 0;
  }
}

void RankFigures::merge(const RankFigures& other) {
  for (const auto& [name, field, is_time] : kRankMetrics) {
    least_.*field = std::fmin(least_.*field, other.least_.*field);
    greatest_.*field = std::fmax(greatest_.*field, other.greatest_.*field);
    sums_.*field += other.sums_.*field;
    terms_.*field += other.terms_.*field;
  }
  std::ranges::copy(other.rows(), rows_.begin() + count_);
  count_ += other.count_;
  std::ranges::sort(std::span(rows_).first(count_), {}, [&](const Row& row) {
    return std::pair(lists_all() ? 0 : -busy_share(row.figures), row.rank);
  });
  count_ = lists_all() ? count_ : std::min<std::size_t>(count_, kOutliers);
}

RankMetrics RankFigures::mean() const {
  RankMetrics mean;
  for (const auto& [name, field, is_time] : kRankMetrics) {
    mean.*field = terms_.*field > 0 ? sums_.*field / terms_.*field : kUnmeasured;
  }
  return mean;
}

}  // namespace convoy
