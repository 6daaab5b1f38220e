#include "datasets/sorted_names.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace convoy {
namespace {

TEST(SortedNames, SortsMoreThanItHoldsInMemory) {
  std::vector<std::string> all(60000);
  SortedNames names;
  for (std::size_t i = 0; i < all.size(); ++i) {
    names.add(all[i] = std::to_string(i * 7919 % 50000).append(100, 'x'));
  }
  std::vector<std::string> sorted;
  names.for_each([&](const std::string& name) { sorted.push_back(name); });
  std::ranges::sort(all);
  EXPECT_TRUE(sorted == all);
}

}  // namespace
}  // namespace convoy
