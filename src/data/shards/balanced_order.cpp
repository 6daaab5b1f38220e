#include "data/shards/balanced_order.h"

#include "data/shards/split.h"
#include "kernels/common/random.h"

namespace convoy {

BalancedOrder::BalancedOrder(const Split& split) : members_(split.header().classes.size() + 1) {
  for (std::int64_t sample = 0; sample < split.size(); ++sample) {
    if (split.header().task == Task::classes) {
      members_[split.label(sample)].push_back(sample);
    } else if (split.targets(sample).empty()) {
      members_.back().push_back(sample);
    }
    for (const TargetEntry& tag : split.targets(sample)) {
      members_[tag.output].push_back(sample);
    }
  }
  std::erase_if(members_, [](const auto& own) { return own.empty(); });
}

std::int64_t BalancedOrder::sample_at(const Cursor& cursor, std::int64_t draw) const {
  using kernels::Purpose;
  const kernels::Random random(cursor.seed, Purpose::balance, cursor.epoch);
  // Other classes get the draws that are left over in each epoch.
  const std::uint64_t own = random.permute(draw % members_.size(), members_.size());
  const std::vector<std::int64_t>& members = members_[own];
  const std::uint64_t turn = draw / members_.size();
  const kernels::Random order(random.bits(own), Purpose::balance, turn / members.size());
  return members[order.permute(turn % members.size(), members.size())];
}

}  // namespace convoy
