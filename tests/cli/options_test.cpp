#include "base/text.h"
#include "cli/train_options.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

using test::refuses;
using testing::ElementsAre;

Options parse(const std::string& line, Environment::Variables variables = {}) {
  return {train_spec(), split("--data d --model m --out o " + line, " "),
          Environment(std::move(variables))};
}

TrainSettings read(Options& options, const Metadata& earlier = {},
                   Environment::Variables variables = {}) {
  const Environment environment(std::move(variables));
  const auto world = solo_world();
  return read_train_settings(options, {environment, {}, *world}, earlier);
}

TrainSettings settings(const std::string& line, Environment::Variables variables = {}) {
  Options options = parse(line, variables);
  return read(options, {}, std::move(variables));
}

auto reading(const std::string& line) {
  return [line] { settings(line); };
}

TEST(Options, ACheckpointIntervalIsStepsOrATime) {
  EXPECT_EQ(settings("").saving.every_seconds, 600);
  EXPECT_EQ(settings("--checkpoint-every 90").saving.every_steps, 90);
  EXPECT_EQ(settings("--checkpoint-every 90").saving.every_seconds, 0);
  EXPECT_EQ(settings("--checkpoint-every 1.5h").saving.every_seconds, 5400);
  EXPECT_THAT(reading("--checkpoint-every 0"), refuses("whole number from 1"));
  EXPECT_THAT(reading("--checkpoint-every often"), refuses("such as 90s"));
  EXPECT_THAT(reading("--keep-every 3days"), refuses("10epochs"));
}

TEST(Options, TheNearerTimeLimitHolds) {
  const Environment::Variables job = {
      {"SLURM_JOB_END_TIME", std::to_string(std::time(nullptr) + 50000)}};
  EXPECT_FALSE(settings("").time_limit);
  EXPECT_EQ(settings("--time-limit 1-02:03:04").time_limit, 93784);
  EXPECT_EQ(settings("--time-limit 30:00", job).time_limit, 1800);
  EXPECT_NEAR(settings("--time-limit 2d", job).time_limit.value_or(0), 50000, 600);
  EXPECT_FALSE(settings("", {{"SLURM_JOB_END_TIME", "1000"}}).time_limit);
}

TEST(Options, AnUnchangedBatchSizeKeepsTheEarlierGlobalBatch) {
  const Metadata earlier = {{"batch-size", "32"}, {"global-batch", "128"}};
  Options same = parse("--batch-size 32");
  Options changed = parse("--batch-size 64");
  EXPECT_EQ(read(same, earlier).step.global_batch, 128);
  EXPECT_EQ(read(changed, earlier).step.global_batch, 64);
}

class ConfigFile : public testing::Test {
 protected:
  std::string holding(const std::string& text) {
    write_file(folder_ / "run.toml", text);
    return "--config " + (folder_ / "run.toml").string();
  }

 private:
  test::TempFolder folder_;
};

TEST(Options, TakeTheSpellingsOfPyTorchJobFiles) {
  const TrainSettings got = settings(
      "--learning_rate=0.5 --num_train_epochs 3 --data_path x --num_workers 5 "
      "--print_interval 7 --batch_size 9 --backend gloo");
  EXPECT_EQ(got.schedule.lr, 0.5);
  EXPECT_EQ(got.epochs, 3);
  EXPECT_EQ(got.data, "x");
  EXPECT_EQ(parse("--output_dir y").text("out"), "y");
  EXPECT_EQ(got.workers, 5);
  EXPECT_EQ(got.log_every, 7);
  EXPECT_EQ(got.step.global_batch, 9);
}

TEST(Options, TakeListsWithCommasOrSpaces) {
  EXPECT_THAT(settings("--mean 0.1,0.2,0.3").normalisation.mean, ElementsAre(0.1, 0.2, 0.3));
  EXPECT_THAT(settings("--mean 0.1 0.2 0.3 --nesterov").normalisation.mean,
              ElementsAre(0.1, 0.2, 0.3));
}

TEST(Options, HaveDefaultsThatFollowTheOptimizer) {
  EXPECT_EQ(settings("").schedule.lr, 0.01);
  EXPECT_EQ(settings("--optimizer Adam").schedule.lr, 0.001);
  EXPECT_EQ(settings("--optimizer adam").step.optimizer.weight_decay, 0);
  EXPECT_EQ(settings("--optimizer adamw").step.optimizer.weight_decay, 0.01);
}

TEST(Options, NameWhatIsWrong) {
  EXPECT_THAT(reading("--epoch 3"), refuses("unknown option --epoch; did you mean --epochs?"));
  EXPECT_THAT(reading("--frobnicate"), refuses("`convoy train --help`"));
  EXPECT_THAT(reading("--lr --nesterov"), refuses("--lr needs a value"));
  EXPECT_THAT(reading("--lr -1"), refuses("--lr is '-1'"));
  EXPECT_THAT(reading("--lr nan"), refuses("--lr is 'nan'"));
  EXPECT_THAT(reading("--epochs 2.5"), refuses("whole number"));
  EXPECT_THAT(reading("--batch-size 0"), refuses("--batch-size is '0'"));
  EXPECT_THAT(reading("--optimizer lion"), refuses("sgd, adam, adamw"));
  EXPECT_THAT(reading("--mean 127"), refuses("at most 1"));
  EXPECT_THAT(reading("--betas 0.9"), refuses("two numbers"));
  EXPECT_THAT(reading("--nesterov --momentum 0"), refuses("--nesterov needs"));
  EXPECT_THAT(reading("--schedule step"), refuses("needs --milestones"));
  EXPECT_THAT(reading("--batch-size 4 --global-batch 8"), refuses("keep one"));
  EXPECT_THAT(reading("stray"), refuses("unexpected argument 'stray'"));
  EXPECT_THAT([] { settings("", {{"CONVOY_LR", "fast"}}); }, refuses("CONVOY_LR is 'fast'"));
}

TEST(Options, PointFromOtherTrainersNamesToTheirOwn) {
  EXPECT_THAT(reading("--wd 0.1"), refuses("did you mean --weight-decay?"));
  EXPECT_THAT(reading("--nproc_per_node 4"), refuses("did you mean --nproc?"));
  EXPECT_THAT(reading("--resume"), refuses("repeat its command"));
  EXPECT_THAT(reading("--xy"), refuses("`convoy train --help`"));
}

TEST_F(ConfigFile, YieldsToVariablesWhichYieldToTheCommandLine) {
  const std::string file =
      holding("lr = 1\nepochs = 1\nseed = 1\nglobal-batch = 64\nnesterov = true\n");
  const TrainSettings got = settings(file + " --lr 3 --batch-size 5 --nesterov=false",
                                     {{"CONVOY_LR", "2"}, {"CONVOY_EPOCHS", "2"}});
  EXPECT_EQ(got.schedule.lr, 3);
  EXPECT_EQ(got.epochs, 2);
  EXPECT_EQ(got.sampling.seed, 1);
  EXPECT_EQ(got.step.global_batch, 5);
  EXPECT_FALSE(got.step.optimizer.nesterov);
}

TEST_F(ConfigFile, MayComeFromWindows) {
  const TrainSettings got =
      settings(holding("\xef\xbb\xbflearning_rate = 1e-3\r\nmean = [0.5, 0]\r\n"));
  EXPECT_EQ(got.schedule.lr, 0.001);
  EXPECT_THAT(got.normalisation.mean, ElementsAre(0.5, 0));
}

TEST_F(ConfigFile, MayBeUtf16AsPowerShellWritesIt) {
  std::string wide = "\xff\xfe";
  for (const char letter : std::string_view("lr = 0.25\r\n")) {
    wide += {letter, '\0'};
  }
  EXPECT_EQ(settings(holding(wide)).schedule.lr, 0.25);
}

TEST_F(ConfigFile, HasItsMistakesNamedByLine) {
  EXPECT_THAT(reading(holding("lr = 1\nepocs = 3\n")), refuses("line 2; did you mean epochs?"));
  EXPECT_THAT(reading(holding("\n\nmodel = resnet18\n")), refuses("line 3"));
  EXPECT_THAT(reading(holding("[train]\nlr = 1\n")), refuses("outside any [table]"));
  EXPECT_THAT(reading(holding("lr = 1\nlearning_rate = 2\n")), refuses("same option"));
}

TEST_F(ConfigFile, ThatARunWroteReadsBackAsItself) {
  Options first =
      parse("--lr .5 --schedule step --milestones 3 6 --nesterov --seed 007 --out a\"b\\'ü");
  read(first);
  first.resolve("batch-size", "");
  Options second(train_spec(), split(holding(first.as_toml()), " "), Environment());
  read(second);
  EXPECT_EQ(second.text("out"), "a\"b\\'ü");
  EXPECT_EQ(second.as_toml(), first.as_toml());
}

}  // namespace
}  // namespace convoy
