#include "base/unicode.h"

#include "base/text.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

using namespace std::string_view_literals;
using test::refuses;

TEST(DecodeText, FollowsAMarkWhateverItIsTold) {
  for (const std::string_view file :
       {"\xef\xbb\xbf\xc3\xa9\r\n"sv, "\xff\xfe\xe9\0\r\0\n\0"sv, "\xfe\xff\0\xe9\0\r"sv}) {
    EXPECT_EQ(decode_text(file, "f"), "é\n");
    EXPECT_EQ(decode_text(file, "f", "shift_jis"), "é\n");
  }
  EXPECT_EQ(decode_text("\xff\xfe\x3d\xd8\x00\xde"sv, "f"), "😀");
}

TEST(DecodeText, ReadsWhatItIsToldAndGuessesNothing) {
  EXPECT_EQ(decode_text("\xe9\x80", "f", "windows-1252"), "é€");
  EXPECT_EQ(decode_text("\xe9", "f", "windows-1251"), "й");
  EXPECT_EQ(decode_text("\x94\x4c", "f", "shift_jis"), "猫");
  EXPECT_EQ(decode_text("a", "f", "windows-1258"), "a");
  EXPECT_EQ(decode_text("a\0b\0"sv, "f", "utf-16le"), "ab");
  for (const std::string_view file : {"a\n\xe9t\xe9"sv, "a\n\xc3"sv, "a\n\xed\xa0\x80"sv}) {
    EXPECT_THAT([&] { decode_text(file, "labels.csv"); },
                refuses("line 2 of labels.csv is not UTF-8"));
    EXPECT_THAT([&] { decode_text(file, "labels.csv"); }, refuses("--encoding"));
  }
}

TEST(DecodeText, DropsAStrayZeroButRefusesUtf16WithoutItsMark) {
  EXPECT_EQ(decode_text("ab\0c"sv, "f"), "abc");
  EXPECT_THAT([] { decode_text("a\0b\0"sv, "f"); }, refuses("--encoding"));
  EXPECT_THAT([] { decode_text("\0a\0b"sv, "f"); }, refuses("--encoding"));
}

TEST(DecodeText, TakesLongFilesAndTheirPadding) {
  std::string long_text;
  for (int i = 0; i < 3000; ++i) {
    long_text += "猫";
  }
  EXPECT_EQ(decode_text(long_text + std::string("\x1a\0\0"sv), "f"), long_text);
}

TEST(Unicode, SpellsOutWhatIsNoCharacter) {
  EXPECT_EQ(as_utf8("caf\xe9 é"), R"(caf\xe9 é)");
  EXPECT_EQ(printable("\x9b\xc2\x9b\x1b"), R"(\x9b\x9b\x1b)");
  EXPECT_EQ(from_utf32(U"é猫"), "é猫");
  EXPECT_TRUE(is_utf8(from_utf32(std::u32string{0xd800, 'a'})));
}

}  // namespace
}  // namespace convoy
