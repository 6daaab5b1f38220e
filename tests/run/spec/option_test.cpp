#include "run/spec/sources.h"
#include "run/spec/train_spec.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

using test::refuses;
using testing::ElementsAre;
using testing::HasSubstr;
using Arguments = std::map<std::string, std::string>;

TrainSpec read(const Arguments& arguments, Environment::Variables variables = {}) {
  TrainSpec spec;
  read_options(spec, arguments, Environment(std::move(variables)));
  return spec;
}

auto reading(const std::string& key, const std::string& text) {
  return [=] { read({{key, text}}); };
}

TEST(Option, IsFoundByAllThatReadsOptionsOnceItIsDeclared) {
  struct Spec final : OptionGroup {
    Spec() : OptionGroup(nullptr, "Title") {}
    Option<double> drop_path{this, "--drop-path P", "0", syntax::number(kBelowOne), "help"};
  } spec;
  EXPECT_EQ(*spec.drop_path, 0);
  read_options(spec, {}, Environment(Environment::Variables{{"CONVOY_DROP_PATH", ".25"}}));
  EXPECT_EQ(*spec.drop_path, 0.25);
  EXPECT_EQ(as_toml(spec), "# Title\ndrop-path = 0.25\n");
  EXPECT_EQ(spec.find("drop_path"), &spec.drop_path);
}

TEST(Option, ChecksWhatCodeAssignsToo) {
  TrainSpec spec;
  EXPECT_FALSE(spec.optimizer.momentum.given());
  spec.optimizer.momentum = 0.9;
  EXPECT_TRUE(spec.optimizer.momentum.given());
  EXPECT_THAT([&] { spec.optimizer.momentum = 1; }, refuses("--momentum is '1'"));
  EXPECT_EQ(*spec.optimizer.momentum, 0.9);
  EXPECT_THAT([&] { return *spec.data; }, refuses("--data is missing"));
}

TEST(Option, TakesAnothersValueAndKeepsItsOwnKey) {
  TrainSpec spec;
  spec.epochs = 3;
  spec.max_steps = spec.epochs;
  EXPECT_EQ(spec.settings().at("max-steps"), "3");
}

TEST(Spec, ACopyHasOptionsOfItsOwn) {
  TrainSpec first;
  first.optimizer.lr = 1;
  TrainSpec second = first;
  second.find("lr")->set({"2"});
  EXPECT_EQ(*first.optimizer.lr, 1);
  EXPECT_EQ(*second.optimizer.lr, 2);
  first = second;
  EXPECT_EQ(first.settings(), second.settings());
}

TEST(Spec, ACheckpointIntervalIsStepsOrATime) {
  EXPECT_EQ(read({}).checkpoints.every->seconds, 600);
  EXPECT_EQ(read({{"checkpoint-every", "90"}}).checkpoints.every->steps, 90);
  EXPECT_EQ(read({{"checkpoint-every", "90"}}).checkpoints.every->seconds, 0);
  EXPECT_EQ(read({{"checkpoint-every", "1.5h"}}).checkpoints.every->seconds, 5400);
  EXPECT_EQ(*read({{"time-limit", "1-02:03:04"}}).checkpoints.time_limit, 93784);
  EXPECT_THAT(reading("checkpoint-every", "0"), refuses("whole number from 1"));
  EXPECT_THAT(reading("checkpoint-every", "often"), refuses("such as 90s"));
  EXPECT_THAT(reading("keep-every", "3days"), refuses("10epochs"));
}

TEST(Spec, NamesABadValueAndWhereItCameFrom) {
  EXPECT_THAT(reading("lr", "-1"), refuses("--lr is '-1'"));
  EXPECT_THAT(reading("lr", "nan"), refuses("--lr is 'nan'"));
  EXPECT_THAT(reading("lr", ""), refuses("--lr needs a value"));
  EXPECT_THAT(reading("epochs", "2.5"), refuses("whole number"));
  EXPECT_THAT(reading("batch-size", "0"), refuses("--batch-size is '0'"));
  EXPECT_THAT(reading("optimizer", "lion"), refuses("sgd, adam, adamw"));
  EXPECT_THAT(reading("mean", "127"), refuses("at most 1"));
  EXPECT_THAT([] { read({}, {{"CONVOY_LR", "fast"}}); }, refuses("CONVOY_LR is 'fast'"));
}

TEST(Spec, KnowsWhereToMeetDespiteABadValue) {
  TrainSpec spec;
  EXPECT_THAT([&] { read_options(spec, {{"lr", "fast"}, {"rendezvous", "node1"}}); },
              refuses("--lr"));
  EXPECT_EQ(*spec.launch.rendezvous, "node1");
}

class ConfigFile : public testing::Test {
 protected:
  std::string holding(const std::string& text) {
    write_file(folder_ / "run.toml", text);
    return folder_ / "run.toml";
  }

 private:
  test::TempFolder folder_;
};

TEST_F(ConfigFile, YieldsToVariablesWhichYieldToTheCommandLine) {
  const std::string file =
      holding("lr = 1\nepochs = 1\nseed = 1\nglobal-batch = 64\nnesterov = true\n");
  const TrainSpec got =
      read({{"config", file}, {"lr", "3"}, {"batch-size", "5"}, {"nesterov", "false"}},
           {{"CONVOY_LR", "unused"}, {"CONVOY_EPOCHS", "2"}});
  EXPECT_EQ(*got.optimizer.lr, 3);
  EXPECT_EQ(*got.epochs, 2);
  EXPECT_EQ(*got.seed, 1);
  EXPECT_TRUE(got.batch_size.overrides(got.global_batch));
  EXPECT_FALSE(*got.optimizer.nesterov);
}

TEST_F(ConfigFile, YieldsToWhatCodeHasAssigned) {
  TrainSpec spec;
  spec.config = holding("lr = 1\nepochs = 7\n");
  spec.optimizer.lr = 2;
  read_options(spec);
  EXPECT_EQ(*spec.optimizer.lr, 2);
  EXPECT_EQ(*spec.epochs, 7);
}

TEST_F(ConfigFile, MayComeFromWindows) {
  const TrainSpec got =
      read({{"config", holding("\xef\xbb\xbflearning_rate = 1e-3\r\nmean = [0.5, 0]\r\n")}});
  EXPECT_EQ(*got.optimizer.lr, 0.001);
  EXPECT_THAT(*got.preprocessing.normalisation.mean, ElementsAre(0.5, 0));
}

TEST_F(ConfigFile, MayBeUtf16AsPowerShellWritesIt) {
  std::string wide = "\xff\xfe";
  for (const char letter : std::string_view("lr = 0.25\r\n")) {
    wide += {letter, '\0'};
  }
  EXPECT_EQ(*read({{"config", holding(wide)}}).optimizer.lr, 0.25);
}

TEST_F(ConfigFile, HasItsMistakesNamedByLine) {
  const auto with = [&](const char* text) { return reading("config", holding(text)); };
  EXPECT_THAT(with("lr = 1\nepocs = 3\n"), refuses("line 2; did you mean epochs?"));
  EXPECT_THAT(with("\n\nmodel = resnet18\n"), refuses("line 3"));
  EXPECT_THAT(with("\nlr = -1\n"), refuses("line 2 is '-1'"));
  EXPECT_THAT(with("[train]\nlr = 1\n"), refuses("outside any [table]"));
  EXPECT_THAT(with("lr = 1\nlearning_rate = 2\n"), refuses("same option"));
  EXPECT_THAT(with("out = \"caf\xe9\"\n"), refuses("save it as UTF-8"));
}

TEST_F(ConfigFile, ThatARunWroteReadsBackAsItself) {
  const TrainSpec first = read({{"lr", ".5"},
                                {"milestones", "3,6"},
                                {"nesterov", "yes"},
                                {"seed", "007"},
                                {"out", "a\"b\\'ü"}});
  const TrainSpec second = read({{"config", holding(as_toml(first))}});
  EXPECT_EQ(*second.out, "a\"b\\'ü");
  EXPECT_EQ(as_toml(second), as_toml(first));
  EXPECT_THAT(as_toml(first), HasSubstr("\nseed = 7\n"));
}

}  // namespace
}  // namespace convoy
