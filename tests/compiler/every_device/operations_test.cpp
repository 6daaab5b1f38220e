#include "compiler/check/checker.h"
#include "tests/support/devices.h"

namespace convoy {
namespace {

using Operations = test::DeviceTest;

TEST_P(Operations, MatchTheReference) {
  for (const Case& entry : all_cases(subject->traits())) {
    EXPECT_EQ(check_case(entry, precision(), *subject, *reference).value_or(""), "");
  }
}

INSTANTIATE_TEST_SUITE_P(On, Operations, testing::ValuesIn(test::all_targets()));

}  // namespace
}  // namespace convoy
