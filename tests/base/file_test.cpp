#include "tests/support/fixtures.h"

namespace convoy {
namespace {

TEST(PendingFile, LeavesTheOldFileAndNoLitterUnlessPublished) {
  const test::TempFolder folder;
  write_file(folder / "weights", "old");
  {
    const PendingFile pending(folder / "weights");
    File::create(pending.temporary()).write("half of the new");
  }
  EXPECT_EQ(File::open(folder / "weights").size(), 3);
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(folder.path())), 1);
}

TEST(File, NeverReplacesOneInAFolderThatHasTakenItsOwnFoldersPlace) {
  const test::TempFolder folder;
  std::filesystem::create_directory(folder / "run");
  const auto take_over = [&] {
    std::filesystem::rename(folder / "run", folder / "moved");
    std::filesystem::create_directory(folder / "run");
    write_file(folder / "run/page", "the next job's");
  };
  EXPECT_THROW(write_file(folder / "run/page", "late", take_over), Error);
  EXPECT_THROW(write_file(folder / "run/page", "later", [] { throw Error("not ours"); }), Error);
  EXPECT_EQ(read_text_if_any(folder / "run/page"), "the next job's");
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(folder / "run")), 1);
}

TEST(File, NamesThePathWhenTheDiskIsFull) {
  EXPECT_THAT([] { File::create("/dev/full").write("x"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("/dev/full: No space left")));
}

TEST(File, RefusesToReadPastTheEnd) {
  const test::TempFolder folder;
  write_file(folder / "short", "abc");
  std::vector<std::byte> bytes(4);
  EXPECT_THAT([&] { File::open(folder / "short").read_at(0, bytes); }, test::refuses("ends there"));
}

}  // namespace
}  // namespace convoy
