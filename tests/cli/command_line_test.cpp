#include "cli/command_line.h"
#include "base/text.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

using test::refuses;
using testing::ElementsAre;
using testing::Pair;

struct Parsed {
  std::map<std::string, std::string> options;
  Words arguments;
};

Parsed parse(const std::string& line) {
  Words words = split(line, " ");
  const Command command = take_command(words);
  const std::unique_ptr<Invocation> invocation = command.make();
  return {parse_command_line(command, words, *invocation), invocation->arguments};
}

auto parsing(const std::string& line) {
  return [line] { parse(line); };
}

TEST(CommandLine, TakesTheSpellingsOfPyTorchJobFiles) {
  EXPECT_THAT(parse("train --learning_rate=0.5 --num_train_epochs 3 --data_path x --num_workers 5 "
                    "--print_interval 7 --batch_size 9 --output-dir y --no_shuffle")
                  .options,
              ElementsAre(Pair("batch-size", "9"), Pair("data", "x"), Pair("epochs", "3"),
                          Pair("log-every", "7"), Pair("lr", "0.5"), Pair("no-shuffle", "true"),
                          Pair("out", "y"), Pair("workers", "5")));
}

TEST(CommandLine, TakesListsWithCommasOrSpaces) {
  EXPECT_EQ(parse("train --mean 0.1,0.2,0.3").options["mean"], "0.1,0.2,0.3");
  EXPECT_EQ(parse("train --mean 0.1 0.2 0.3 --nesterov").options["mean"], "0.1,0.2,0.3");
  EXPECT_EQ(parse("pack a b --value-range -1000 -200").options["value-range"], "-1000,-200");
  EXPECT_THAT(parse("pack --value-range 0 1 a,b c").arguments, ElementsAre("a,b", "c"));
  EXPECT_THAT(parse("pack --value-range=0,1 2024 c").arguments, ElementsAre("2024", "c"));
}

TEST(CommandLine, LeavesValuesAsTheyAre) {
  EXPECT_THAT(parse("predict --top 1 --mean=1 7").arguments, ElementsAre("7"));
  EXPECT_THAT(
      parse("train --no_decay-on_norm --out=--a_b --data a_b").options,
      ElementsAre(Pair("data", "a_b"), Pair("no-decay-on-norm", "true"), Pair("out", "--a_b")));
}

TEST(CommandLine, TakesTheLastOfAnOptionUnlessItAccumulates) {
  EXPECT_THAT(parse("train --lr 1 --lr 2 --bar-engine a --bar-engine b --nesterov --nesterov=false")
                  .options,
              ElementsAre(Pair("bar-engine", "a,b"), Pair("lr", "2"), Pair("nesterov", "false")));
}

TEST(CommandLine, NamesWhatIsWrong) {
  EXPECT_THAT(parsing("train --epoch 3"),
              refuses("unknown option --epoch; did you mean --epochs?"));
  EXPECT_THAT(parsing("train -lr 3"), refuses("unknown option -lr; did you mean --lr?"));
  EXPECT_THAT(parsing("train --frobnicate=1"), refuses("--frobnicate; `convoy train --help`"));
  EXPECT_THAT(parsing("train --lr --nesterov"), refuses("--lr needs a value"));
  EXPECT_THAT(parsing("train --learning_rate"), refuses("--learning_rate needs a value"));
  EXPECT_THAT(parsing("predict a --x"), refuses("unknown option --x"));
  EXPECT_THAT(parsing("train stray"), refuses("unexpected argument 'stray'"));
  EXPECT_THAT(parsing("pack a"), refuses("DIR is missing"));
  EXPECT_THAT(parsing("bench"), refuses("unknown command 'bench'"));
}

TEST(CommandLine, PointsFromOtherTrainersNamesToItsOwn) {
  EXPECT_THAT(parsing("train --wd 0.1"), refuses("did you mean --weight-decay?"));
  EXPECT_THAT(parsing("train --nproc_per_node 4"), refuses("did you mean --nproc?"));
  EXPECT_THAT(parsing("train --resume"), refuses("repeat its command"));
  EXPECT_THAT(parsing("train --xy"), refuses("`convoy train --help`"));
}

}  // namespace
}  // namespace convoy
