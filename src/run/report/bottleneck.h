// What holds a run back, from where its ranks' time went.
#pragma once

#include <optional>
#include <span>

#include "run/report/rank_figures.h"

namespace convoy {

// Over many steps. Times add up, and the other figures become means over the time.
class RankTotals {
 public:
  // With room for so many ranks, so that adding allocates nothing.
  explicit RankTotals(std::size_t ranks) : ranks_(ranks) {}
  RankTotals() = default;

  void add(int rank, const RankMetrics& figures);
  // For a job of which only the outliers are known one by one.
  void add_mean(const RankMetrics& mean);
  void add(const RankFigures& figures);
  void clear();

  // Every rank; or where there is a mean, those that were outliers for half of the time.
  std::vector<RankFigures::Row> rows() const;
  const std::optional<RankMetrics>& mean() const { return mean_; }
  double seconds() const;

 private:
  std::vector<RankMetrics> ranks_;
  std::optional<RankMetrics> mean_;
};

struct Bottleneck {
  enum class Kind : std::uint8_t { none, loader, network, rank };
  Kind kind = Kind::none;
  std::string sentence;  // with the remedy; empty if nothing was measured
};

// The hosts are by rank.
Bottleneck find_bottleneck(const RankTotals& totals, std::span<const std::string> hosts);

}  // namespace convoy
