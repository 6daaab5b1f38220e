#include "base/node_map.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

namespace convoy {
namespace {

std::size_t place_among(std::span<const int> group, int rank) {
  return std::ranges::lower_bound(group, rank) - group.begin();
}

}  // namespace

NodeMap::NodeMap(std::vector<std::string> hosts) : hosts_(std::move(hosts)) {
  std::map<std::string_view, int> known;
  for (int rank = 0; rank < ranks(); ++rank) {
    const auto [node, is_new] = known.try_emplace(hosts_[rank], known.size());
    if (is_new) {
      leaders_.push_back(rank);
      mates_.emplace_back();
    }
    mates_[nodes_.emplace_back(node->second)].push_back(rank);
  }
}

int NodeMap::superior_of(int rank) const {
  return rank == 0 ? -1 : rank == leader_of(rank) ? 0 : leader_of(rank);
}

std::vector<int> NodeMap::subordinates_of(int rank) const {
  std::vector<int> ranks;
  if (rank == leader_of(rank)) {
    ranks.assign(mates_of(rank).begin() + 1, mates_of(rank).end());
  }
  if (rank == 0) {
    ranks.insert(ranks.end(), leaders_.begin() + 1, leaders_.end());
  }
  return ranks;
}

int NodeMap::parent_of(int rank) const {
  const std::span group = rank == leader_of(rank) ? leaders() : mates_of(rank);
  const std::size_t place = place_among(group, rank);
  return rank == 0 ? -1 : group[place & (place - 1)];
}

std::vector<int> NodeMap::children_of(int rank) const {
  std::vector<int> children;
  const auto add_those_in = [&](std::span<const int> group) {
    const std::size_t place = place_among(group, rank);
    for (std::size_t bit = 1; (place & bit) == 0 && place + bit < group.size(); bit *= 2) {
      children.push_back(group[place + bit]);
    }
  };
  add_those_in(mates_of(rank));
  if (rank == leader_of(rank)) {
    add_those_in(leaders_);
  }
  return children;
}

std::string list_ranks(std::span<const int> ranks) {
  constexpr std::size_t kShown = 16;
  const std::span shown = ranks.first(std::min(ranks.size(), kShown));
  return fmt::format(
      "rank {}{}", fmt::join(shown, ", rank "),
      ranks.size() > kShown ? fmt::format(" and {} more", ranks.size() - kShown) : "");
}

}  // namespace convoy
