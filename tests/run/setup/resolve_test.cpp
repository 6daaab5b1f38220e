#include "run/setup/resolve.h"

#include "data/pack/pack.h"
#include "run/setup/resuming.h"
#include "run/spec/sources.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

using test::refuses;
using testing::HasSubstr;
using testing::Not;
using Arguments = std::map<std::string, std::string>;

class Resolving : public testing::Test {
 protected:
  Resolving() { pack(test::numbered_source(400, 0), folder.path()); }

  ResolvedRun resolved(Arguments arguments, const RunStart& start = {}) const {
    TrainSpec spec;
    arguments.merge(Arguments{{"data", "d"}, {"model", "simple-cnn"}, {"out", "o"}});
    read_options(spec, arguments);
    return resolve(spec, Dataset(folder.path()), start);
  }

  auto resolving(const Arguments& arguments, const RunStart& start = {}) const {
    return [=, this] { resolved(arguments, start); };
  }

  ResumePoint checkpoint_of(const ResolvedRun& run) const {
    const ModelCard card{run.config.model, Dataset(folder.path()).classes(),
                         run.config.transforms.evaluation, run.config.normalisation};
    return {{.record = run.record, .description = card.as_metadata()}};
  }

  test::TempFolder folder;
};

class ResolvingOrder : public Resolving {
 protected:
  static void repack(const Path& folder, bool shuffles) {
    std::filesystem::remove_all(folder);
    pack(test::numbered_source(40'000, 0), folder, {.shuffles = shuffles});
  }
  // The data has 960,000 bytes.
  bool takes_blocks(std::uint64_t memory, Arguments arguments = {},
                    const ResumePoint* point = nullptr) const {
    arguments.merge(Arguments{{"shuffle-window", "64"}});
    return resolved(arguments, {.resume = point, .node_memory = memory}).config.sampling.blocks !=
           nullptr;
  }
};

TEST_F(ResolvingOrder, AutoTakesBlocksOnlyForMixedShardsThatDoNotFitInMemory) {
  repack(folder.path(), false);
  EXPECT_FALSE(takes_blocks(900'000));
  repack(folder.path(), true);
  EXPECT_TRUE(takes_blocks(900'000));
  EXPECT_FALSE(takes_blocks(1'000'000));
  EXPECT_FALSE(takes_blocks(100'000));  // which the cache would not fit in either
  EXPECT_FALSE(takes_blocks(900'000, {{"balanced-sampling", "true"}}));
  EXPECT_FALSE(takes_blocks(900'000, {{"no-shuffle", "true"}}));
}

TEST_F(ResolvingOrder, ARunKeepsItsOrderOnAnyNode) {
  repack(folder.path(), true);
  const ResumePoint blocks =
      checkpoint_of(resolved({{"shuffle-window", "64"}}, {.node_memory = 900'000}));
  EXPECT_TRUE(takes_blocks(UINT64_MAX, {{"shuffle", "auto"}}, &blocks));
  EXPECT_THAT(resolving({{"shuffle", "global"}}, {.resume = &blocks}),
              test::refuses("--shuffle was blocks"));
  ResumePoint earlier = checkpoint_of(resolved({}));
  EXPECT_FALSE(takes_blocks(900'000, {}, &earlier));
  earlier.checkpoint.record.settings.erase("shuffle");  // as a release without it wrote them
  EXPECT_FALSE(takes_blocks(900'000, {}, &earlier));
}

TEST_F(Resolving, DefaultsFollowTheOptimizer) {
  EXPECT_EQ(resolved({}).config.schedule.lr, 0.01);
  EXPECT_EQ(resolved({{"optimizer", "Adam"}}).config.schedule.lr, 0.001);
  EXPECT_EQ(resolved({{"optimizer", "adam"}}).config.step.optimizer.weight_decay, 0);
  EXPECT_EQ(resolved({{"optimizer", "adamw"}}).config.step.optimizer.weight_decay, 0.01);
}

TEST_F(Resolving, RefusesOptionsThatDoNotGoTogether) {
  EXPECT_THAT(resolving({{"optimizer", "adam"}, {"betas", "0.9"}}), refuses("two numbers"));
  EXPECT_THAT(resolving({{"nesterov", "true"}, {"momentum", "0"}}), refuses("--nesterov needs"));
  EXPECT_THAT(resolving({{"schedule", "step"}}), refuses("needs --milestones"));
  EXPECT_THAT(resolving({{"batch-size", "4"}, {"global-batch", "8"}}), refuses("keep one"));
  EXPECT_THAT(resolving({{"lr", "1"}, {"min-lr", "2"}, {"schedule", "cosine"}}),
              refuses("--min-lr is '2'"));
}

TEST_F(Resolving, RecordsTheRateBeforeBaseBatchScalesIt) {
  const ResolvedRun run = resolved({{"lr", "0.1"}, {"base-batch", "32"}, {"global-batch", "64"}});
  EXPECT_EQ(run.config.schedule.lr, 0.2);
  EXPECT_EQ(run.record.settings.at("lr"), "0.1");
}

TEST_F(Resolving, AnUnchangedBatchSizeKeepsTheEarlierGlobalBatch) {
  const ResumePoint point = checkpoint_of(resolved({{"batch-size", "32"}}, {.ranks = 4}));
  EXPECT_EQ(resolved({{"batch-size", "32"}}, {.resume = &point}).config.step.global_batch, 128);
  EXPECT_THAT(resolving({{"batch-size", "64"}}, {.resume = &point}),
              refuses("--global-batch was 128 and is now 64"));
}

TEST_F(Resolving, ComparesASettingThatWasStoredUnderAnAlias) {
  ResumePoint point = checkpoint_of(resolved({{"lr", "0.5"}}));
  Metadata& settings = point.checkpoint.record.settings;
  settings["learning-rate"] = settings.extract("lr").mapped();
  EXPECT_EQ(resolved({{"lr", "0.5"}}, {.resume = &point}).config.schedule.lr, 0.5);
  EXPECT_THAT(resolving({}, {.resume = &point}), refuses("--lr was 0.5 and is now 0.01"));
}

TEST_F(Resolving, SaysWhenSomethingElseComputesTheRunThanDid) {
  const Platform platform{.version = "1", .libraries = "l", .instruction_set = "i", .graph = "n"};
  ResumePoint point = checkpoint_of(resolved({}));
  RunRecord now = point.checkpoint.record;
  now.platform = point.checkpoint.record.platform = platform;
  EXPECT_THAT(describe_resuming(point, now, 0), Not(HasSubstr("bit for bit")));
  for (const auto field :
       {&Platform::version, &Platform::libraries, &Platform::instruction_set, &Platform::graph}) {
    now.platform = platform;
    now.platform.*field = "other";
    EXPECT_THAT(describe_resuming(point, now, 0),
                HasSubstr("(now other), so it may not go on bit"));
  }
}

TEST(NetworkHash, ChangesWithALayerThatHasNoWeights) {
  const auto hash_with = [](const std::string& layer) {
    return hash_of(test::from_layers(layer + R"(, { type = "linear" })", {1, 8, 8, 3}, 2));
  };
  const std::string plain = R"({ type = "leaky_relu" })";
  EXPECT_EQ(hash_with(plain), hash_with(plain));
  EXPECT_NE(hash_with(plain), hash_with(R"({ type = "relu" })"));
  EXPECT_NE(hash_with(plain), hash_with(R"({ type = "leaky_relu", slope = 0.2 })"));
}

}  // namespace
}  // namespace convoy
