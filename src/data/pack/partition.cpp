#include "data/pack/partition.h"

#include <algorithm>
#include <tuple>

#include "kernels/common/random.h"

// The sum over parts and strata of (the part's fraction of the stratum)^2 / (the part's share) is
// least when every fraction is the share. Each group goes where it adds least to that. Those that
// hold most of some stratum come first, and the small ones then even things out.
namespace convoy {
namespace {

struct Hand {
  std::span<const Membership> members;
  double weight = 0;  // its largest fraction of any stratum
  std::uint64_t lot = 0;
};

// Calls use(stratum, count).
template <class Use>
void for_each_stratum(std::span<const Membership> members, Use use) {
  while (!members.empty()) {
    const auto count = std::ranges::upper_bound(members, members.front()) - members.begin();
    use(members.front().stratum, static_cast<double>(count));
    members = members.subspan(count);
  }
}

std::vector<Hand> hands_of(std::span<const Membership> members, std::span<const double> totals,
                           std::uint64_t seed) {
  const kernels::Random random(seed, kernels::Purpose::split, 0);
  std::vector<Hand> hands;
  while (!members.empty()) {
    const std::int32_t group = members.front().group;
    const auto count =
        std::ranges::upper_bound(members, group, {}, &Membership::group) - members.begin();
    Hand& hand = hands.emplace_back(members.first(count), 0, random.bits(group));
    for_each_stratum(hand.members, [&](int stratum, double own) {
      hand.weight = std::max(hand.weight, own / totals[stratum]);
    });
    members = members.subspan(count);
  }
  std::ranges::sort(hands, std::greater{},
                    [](const Hand& hand) { return std::tie(hand.weight, hand.lot); });
  return hands;
}

}  // namespace

std::vector<int> deal_out(std::vector<Membership> members, std::size_t groups,
                          std::span<const double> shares, std::uint64_t seed) {
  std::ranges::sort(members);
  std::vector<double> totals(std::ranges::max(members, {}, &Membership::stratum).stratum + 1);
  for (const Membership& member : members) {
    ++totals[member.stratum];
  }
  const std::vector<Hand> hands = hands_of(members, totals, seed);
  const std::size_t parts = shares.size();
  std::vector<double> loads(totals.size() * parts);
  std::vector<std::size_t> dealt(parts);
  std::vector<double> costs(parts);
  std::vector<int> result(groups, -1);
  for (std::size_t left = hands.size(); const Hand& hand : hands) {
    const bool must_fill = left-- <= static_cast<std::size_t>(std::ranges::count(dealt, 0));
    for (std::size_t part = 0; part < parts; ++part) {
      costs[part] = must_fill && dealt[part] > 0 ? 1e300 : 0;
      for_each_stratum(hand.members, [&](int stratum, double count) {
        costs[part] += count * (2 * loads[stratum * parts + part] + count) /
                       (totals[stratum] * totals[stratum] * shares[part]);
      });
    }
    const auto best = std::ranges::min_element(costs) - costs.begin();
    for_each_stratum(hand.members,
                     [&](int stratum, double count) { loads[stratum * parts + best] += count; });
    ++dealt[best];
    result[hand.members.front().group] = static_cast<int>(best);
  }
  return result;
}

}  // namespace convoy
