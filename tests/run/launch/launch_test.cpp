#include "run/launch/cores.h"
#include "run/launch/device_choice.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

using test::refuses;
using Variables = Environment::Variables;

auto blames_the_node(const std::string& words) {
  return testing::ThrowsMessage<NodeFault>(testing::HasSubstr(words));
}

std::optional<int> choose(const GpuSurvey& survey, Variables variables = {},
                          bool required = false) {
  const auto choice = choose_gpu(survey, required, 2, Environment(std::move(variables)));
  return choice ? std::optional(choice->index) : std::nullopt;
}

TEST(GpuChoice, TakesTheOnlyVisibleGpuOrElseTheLocalRanks) {
  EXPECT_EQ(choose({1}, {{"CUDA_VISIBLE_DEVICES", "2"}}), 0);
  EXPECT_EQ(choose({4}), 2);
}

TEST(GpuChoice, IsNeverAnotherJobs) {
  Variables job = {{"SLURM_GPUS_ON_NODE", "4"}, {"SLURM_JOB_GPUS", "1,4,6,7"}};
  EXPECT_EQ(choose({4}, job), 2);  // a cgroup hides the others
  EXPECT_THAT([&] { choose({8}, job); }, test::refuses("holds 4 of the 8 GPUs"));
  job["SLURM_JOB_NUM_NODES"] = "1";
  EXPECT_EQ(choose({8}, job), 6);
  job["SLURM_STEP_GPUS"] = "7";
  EXPECT_EQ(choose({8}, job), 7);
}

TEST(GpuChoice, IsTheCpuOnlyWhereNoGpuWasPromised) {
  const GpuSurvey none{.obstacle = "no driver"};
  EXPECT_EQ(choose(none), std::nullopt);
  EXPECT_EQ(choose(none, {{"CUDA_VISIBLE_DEVICES", ""}, {"SLURM_JOB_GPUS", "0"}}), std::nullopt);
  EXPECT_THAT([&] { choose(none, {}, true); }, refuses("needs a GPU, but no driver"));
  EXPECT_THAT([&] { choose(none, {{"SLURM_STEP_GPUS", "3"}}); },
              blames_the_node("granted a GPU (SLURM_STEP_GPUS=3)"));
  EXPECT_THAT([&] { choose({0, "too old", "update it"}); }, refuses("too old; update it"));
}

TEST(GpuChoice, HeedsEverySignOfAGpu) {
  const GpuSurvey none{.obstacle = "no driver"};
  for (const char* name : {"SLURM_GPUS_ON_NODE", "SLURM_SHARDS_ON_NODE"}) {
    EXPECT_THAT([&] { choose(none, {{name, "2"}}); }, blames_the_node("granted a GPU"));
    EXPECT_EQ(choose(none, {{name, "0"}}), std::nullopt);
  }
  for (const Variables::value_type& sign : Variables{{"SLURM_JOB_GPUS", "0"},
                                                     {"SLURM_GPUS", "a100:2"},
                                                     {"SLURM_TRES_PER_TASK", "cpu=4,gres/gpu=1"}}) {
    EXPECT_THAT([&] { choose(none, {sign, {"SLURM_JOB_ID", "1"}}); }, refuses("job holds GPUs"));
  }
  EXPECT_EQ(choose(none, {{"SLURM_GPUS", "2"}}), std::nullopt);
  EXPECT_EQ(choose(none, {{"SLURM_TRES_PER_TASK", "cpu=4"}, {"SLURM_JOB_ID", "1"}}), std::nullopt);
}

TEST(GpuChoice, AsksForAnotherBuildWhereCudaIsLeftOut) {
  const GpuSurvey none{.obstacle = "no CUDA", .built_with_cuda = false};
  EXPECT_EQ(choose(none), std::nullopt);
  EXPECT_THAT([&] { choose(none, {}, true); }, refuses("quickstart --cuda"));
  EXPECT_THAT([&] { choose(none, {{"SLURM_STEP_GPUS", "3"}}); }, refuses("quickstart --cuda"));
}

int share(const std::vector<CoreClaim>& by_rank) { return share_of_cores(by_rank, 0); }

TEST(Cores, AreSharedOutAmongThoseWhoClaimThem) {
  const std::vector<std::string> six = {"0", "1", "2", "3", "4", "5"};
  EXPECT_EQ(share({{"a", six}, {"a", six}, {"a", six}}), 2);
  EXPECT_EQ(share({{"a", six}, {"b", six}}), 6);
  EXPECT_EQ(share({{"a", {"0", "1"}}, {"a", {"2", "3"}}}), 2);
  EXPECT_EQ(share({{"a", {"0"}}, {"a", {"0"}}}), 1);
}

}  // namespace
}  // namespace convoy
