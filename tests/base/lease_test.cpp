#include "base/lease.h"

#include "tests/support/fixtures.h"

namespace convoy {
namespace {

TEST(Lease, GoesToARestartedJobFromItsEarlierAttemptAlone) {
  const test::TempFolder folder;
  const auto lost = Lease::take(folder / "lock", {"node1", 10, "77", 0});
  const auto restarted = Lease::take(folder / "lock", {"node2", 11, "77", 1});
  EXPECT_FALSE(lost->stands());
  EXPECT_TRUE(restarted->stands());
  EXPECT_EQ(Lease::take(folder / "lock", {"node3", 12, "78", 2}), nullptr);
  EXPECT_THAT(LockOwner::of(folder / "lock"), testing::FieldsAre("node2", 11, "77", 1));
}

TEST(Lease, IsFreeOnceReleasedAndInACopyOfTheFolder) {
  const test::TempFolder folder;
  auto lease = Lease::take(folder / "lock", LockOwner::this_process());
  std::filesystem::copy_file(folder / "lock", folder / "copy");
  EXPECT_TRUE(Lease::is_held(folder / "lock"));
  EXPECT_FALSE(Lease::is_held(folder / "copy"));
  lease.reset();
  EXPECT_FALSE(Lease::is_held(folder / "lock"));
}

// No flock() here is in the way, as none on another node is under localflock.
TEST(Lease, BelievesTheHeartbeatOfAnotherMachine) {
  const test::TempFolder folder;
  const Path lock = folder / "lock";
  write_file(lock, "node9 10 0 77\nelsewhere 10 1 1\n");
  const auto now = [] { return std::filesystem::file_time_type::clock::now(); };
  std::jthread heartbeat([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
      std::filesystem::last_write_time(lock, now());
    }
  });
  EXPECT_EQ(Lease::take(lock, LockOwner::this_process()), nullptr);
  heartbeat = {};
  std::filesystem::last_write_time(lock, now() - std::chrono::hours(1));
  EXPECT_NE(Lease::take(lock, LockOwner::this_process()), nullptr);
}

}  // namespace
}  // namespace convoy
