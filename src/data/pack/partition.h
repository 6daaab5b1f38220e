// Deals groups of samples out to folds, so that each fold has its share of every stratum.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace convoy {

// One sample of a group is in a stratum, such as a class. It may be in others too.
struct Membership {
  std::int32_t group = 0;
  std::int32_t stratum = 0;

  auto operator<=>(const Membership&) const = default;
};

// Returns the part of each of the `groups`, which is -1 for one without members. A part's share is
// relative to the others'. No part stays empty, unless there are fewer groups than parts.
std::vector<int> deal_out(std::vector<Membership> members, std::size_t groups,
                          std::span<const double> shares, std::uint64_t seed);

}  // namespace convoy
