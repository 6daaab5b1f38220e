#include "base/toml_file.h"

#include "tests/support/fixtures.h"

namespace convoy {
namespace {

std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) {
    all += text;
  }
  return all;
}

TEST(Toml, LimitsNestingOfEveryKind) {
  const std::string key = "a" + repeated(".a", 100'000);
  for (const std::string& text :
       {key + "=1", "[" + key + "]", "[[" + key + "]]", "x = {" + key + "=1}", "x='''a''''\n" + key,
        "x=" + repeated("{a.a.a=", 30), "x=" + repeated("[", 100), repeated("'a'.", 100'000)}) {
    EXPECT_THAT([&] { parse_toml(text, "f"); }, test::refuses("more than 64 deep"));
  }
}

TEST(Toml, CountsNoDotsInTextsCommentsOrNumbers) {
  const std::string text = fmt::format("a = \"\\\"{0}\" # {0}\nb = '''{0}\n'''\nc = [{1}]",
                                       repeated(".[", 100), repeated("0.5,", 100));
  EXPECT_EQ(parse_toml(text, "f").size(), 3);
}

}  // namespace
}  // namespace convoy
