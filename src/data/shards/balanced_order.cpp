#include "data/shards/balanced_order.h"

#include <numeric>

#include "base/text.h"
#include "data/shards/split.h"
#include "kernels/common/random.h"

namespace convoy {

BalancedOrder::BalancedOrder(const Split& split) : members_(split.header().classes.size() + 1) {
  const std::vector<std::int64_t>& counts = split.class_counts();
  if (std::max(split.size(), std::reduce(counts.begin(), counts.end())) > kMostMembers) {
    throw InputError(
        "--balanced-sampling takes up to {} samples or tags; use --class-weights balanced",
        with_commas(kMostMembers));
  }
  for (std::size_t own = 0; own < counts.size(); ++own) {
    members_[own].reserve(counts[own]);
  }
  split.for_each_label([&](std::int64_t sample, std::int32_t label, TargetRow tags) {
    if (split.header().task == Task::classes) {
      members_[label].push_back(sample);
    } else if (tags.empty()) {
      members_.back().push_back(sample);
    }
    for (const TargetEntry& tag : tags) {
      members_[tag.output].push_back(sample);
    }
  });
  std::erase_if(members_, [](const auto& own) { return own.empty(); });
}

std::int64_t BalancedOrder::sample_at(const Cursor& cursor, std::int64_t draw) const {
  using kernels::Purpose;
  const kernels::Random random(cursor.seed, Purpose::balance, cursor.epoch);
  // Other classes get the draws that are left over in each epoch.
  const std::uint64_t own = random.permute(draw % members_.size(), members_.size());
  const std::vector<std::uint32_t>& members = members_[own];
  const std::uint64_t turn = draw / members_.size();
  const kernels::Random order(random.bits(own), Purpose::balance, turn / members.size());
  return members[order.permute(turn % members.size(), members.size())];
}

}  // namespace convoy
