// Which ranks share a node, and the tree along which word passes between them and rank 0.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace convoy {

// In a larger job, nothing is printed or recorded for each rank.
inline constexpr int kMostListedRanks = 64;

// A node is a host name, and its first rank is its leader. Rank 0 leads the first node.
class NodeMap {
 public:
  explicit NodeMap(std::vector<std::string> hosts = {});

  int ranks() const { return static_cast<int>(hosts_.size()); }
  const std::vector<std::string>& hosts() const { return hosts_; }  // by rank
  std::span<const int> leaders() const { return leaders_; }
  // The ranks of this one's node, in order.
  std::span<const int> mates_of(int rank) const { return mates_[nodes_[rank]]; }
  int leader_of(int rank) const { return mates_of(rank).front(); }
  int node_of(int rank) const { return nodes_[rank]; }

  // Two levels: a rank reports to its leader, and a leader to rank 0, which reports to nobody (-1).
  int superior_of(int rank) const;
  std::vector<int> subordinates_of(int rank) const;

  // Each of those levels as a binomial tree, so that no rank has more than a few children.
  int parent_of(int rank) const;
  std::vector<int> children_of(int rank) const;

 private:
  std::vector<std::string> hosts_;
  std::vector<int> nodes_;               // by rank
  std::vector<std::vector<int>> mates_;  // by node
  std::vector<int> leaders_;             // likewise
};

// "rank 1, rank 5", which beyond a few ends with how many more there are.
std::string list_ranks(std::span<const int> ranks);

}  // namespace convoy
