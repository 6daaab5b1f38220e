#include "run/report/bottleneck.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/quantile.h"
#include "base/text.h"

namespace convoy {
namespace {

constexpr double kNoticeable = 0.15;  // of the time

void accumulate(RankMetrics& total, const RankMetrics& next) {
  const double weight = next.seconds / (total.seconds + next.seconds);
  for (const auto& [name, field, is_time] : kRankMetrics) {
    if (is_time) {
      total.*field += next.*field;
    } else if (std::isfinite(next.*field)) {
      total.*field =
          std::isfinite(total.*field) ? std::lerp(total.*field, next.*field, weight) : next.*field;
    }
  }
}

}  // namespace

void RankTotals::add(int rank, const RankMetrics& figures) {
  ranks_.resize(std::max<std::size_t>(ranks_.size(), rank + 1));
  accumulate(ranks_[rank], figures);
}

void RankTotals::add_mean(const RankMetrics& mean) {
  accumulate(mean_ ? *mean_ : mean_.emplace(), mean);
}

void RankTotals::add(const RankFigures& figures) {
  for (const auto& [rank, own] : figures.rows()) {
    add(rank, own);
  }
  if (!figures.lists_all()) {
    add_mean(figures.mean());
  }
}

void RankTotals::clear() {
  std::ranges::fill(ranks_, RankMetrics{});
  mean_.reset();
}

std::vector<RankFigures::Row> RankTotals::rows() const {
  std::vector<RankFigures::Row> rows;
  for (int rank = 0; rank < std::ssize(ranks_); ++rank) {
    if (ranks_[rank].seconds > (mean_ ? mean_->seconds / 2 : 0)) {
      rows.push_back({rank, ranks_[rank]});
    }
  }
  return rows;
}

double RankTotals::seconds() const {
  return mean_ ? mean_->seconds : ranks_.empty() ? 0 : ranks_.front().seconds;
}

// Ranks move in step, so a slow one shows as the one that does not wait for the others, and what
// even that one waits is the network's doing.
Bottleneck find_bottleneck(const RankTotals& totals, std::span<const std::string> hosts) {
  std::vector<RankFigures::Row> ranks = totals.rows();
  if (const std::optional<RankMetrics>& mean = totals.mean()) {
    ranks.resize(2 * ranks.size() + 1, {-1, *mean});  // so many that it is every median
  }
  if (ranks.empty() || !(totals.seconds() > 0)) {
    return {};
  }
  const auto shares = [&](auto part) {
    std::vector<double> all;
    std::ranges::transform(ranks, std::back_inserter(all), [&](const RankFigures::Row& own) {
      return std::invoke(part, own.figures) / own.figures.seconds;
    });
    return all;
  };
  const std::vector<double> data = shares(&RankMetrics::data_wait);
  std::vector<double> busy =
      shares([](const RankMetrics& own) { return own.data_wait + own.compute; });
  const auto slowest = std::ranges::max_element(busy) - busy.begin();
  const double own = busy[slowest];
  busy.erase(busy.begin() + slowest);
  const double lag = busy.empty() ? 0 : own - median(busy);
  std::vector<double> others_data = data;
  others_data.erase(others_data.begin() + slowest);
  const double starved = median(others_data.empty() ? data : others_data);
  const double network = std::ranges::min(shares(&RankMetrics::comm_wait));

  const double worst = std::max({lag, starved, network});
  if (worst < kNoticeable) {
    return {Bottleneck::Kind::none,
            fmt::format("Nothing holds the run back: it computes {:.0f}% of the time.",
                        100 * median(shares(&RankMetrics::compute)))};
  }
  if (worst == starved) {
    return {
        Bottleneck::Kind::loader,
        fmt::format("The loader holds the run back: it waits for data {:.0f}% of the time; ask for "
                    "more --cpus-per-task and --workers, or pack smaller images with --short-side.",
                    100 * starved)};
  }
  if (worst == network) {
    const bool one_host = std::ranges::adjacent_find(hosts, std::not_equal_to()) == hosts.end();
    return {
        Bottleneck::Kind::network,
        fmt::format(
            "{} holds the run back: every rank waits for gradients at least {:.0f}% "
            "of the time; raise --batch-size, or {}.",
            one_host ? "Summing within the node" : "The network", 100 * network,
            one_host
                ? "see that the ranks have their cores to themselves"
                : "run `convoy bench allreduce --tune --model NAME` with the same launch line")};
  }
  const bool hungry = data[slowest] - starved > lag / 2;
  const int rank = ranks[slowest].rank;
  return {
      Bottleneck::Kind::rank,
      fmt::format(
          "Rank {} on {} holds the run back: the others wait for it {:.0f}% of the time, because "
          "{}, or leave it out with sbatch --exclude.",
          rank, printable(rank < std::ssize(hosts) ? hosts[rank] : "its host"), 100 * lag,
          hungry ? "its loader is slow; check that node's cores and its way to the data, try "
                   "--stage-to"
                 : "it computes more slowly; look for other processes or throttling on that node")};
}

}  // namespace convoy
