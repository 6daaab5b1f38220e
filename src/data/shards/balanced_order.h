// An epoch in which all classes, or all tags, have their turn equally often.
#pragma once

#include <vector>

#include "base/step_data.h"

namespace convoy {

class Split;

// The epoch has as many draws as the split has samples, and the classes take turns. Each goes
// through its samples in a new order every time round, so none comes twice before all have come
// once. A sample belongs to each of its tags, and those without any are a class too.
class BalancedOrder {
 public:
  // Every rank lists them all, in four bytes each.
  static constexpr std::int64_t kMostMembers = 100'000'000;

  explicit BalancedOrder(const Split& split);

  // A pure function of the cursor's seed and epoch, and of the draw.
  std::int64_t sample_at(const Cursor& cursor, std::int64_t draw) const;

 private:
  std::vector<std::vector<std::uint32_t>> members_;  // of the classes that have any
};

}  // namespace convoy
