#include "launch/cores.h"
#include "launch/device_choice.h"
#include "launch/identity.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

using test::refuses;
using testing::FieldsAre;
using Variables = Environment::Variables;

Identity who(Variables variables) { return identify(Environment(std::move(variables))); }

Variables slurm_task() {
  return {{"SLURM_STEP_NUM_TASKS", "8"},
          {"SLURM_NTASKS", "16"},
          {"SLURM_PROCID", "6"},
          {"SLURM_LOCALID", "2"}};
}

TEST(Identity, IsAloneWithoutALauncherAndInABatchScript) {
  EXPECT_THAT(who({}), FieldsAre(Launcher::none, 0, 1, 0));
  EXPECT_THAT(who({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "4"}}),
              FieldsAre(Launcher::none, 0, 1, 0));
}

TEST(Identity, ComesFromTheStepAndKnowsWhetherItHasPmix) {
  Variables variables = slurm_task();
  EXPECT_THAT(who(variables), FieldsAre(Launcher::srun_without_pmix, 6, 8, 2));
  variables["PMIX_RANK"] = "6";
  EXPECT_THAT(who(variables), FieldsAre(Launcher::srun, 6, 8, 2));
}

TEST(Identity, PrefersMpirunInsideASlurmJob) {
  Variables variables = slurm_task();
  variables.insert({{"OMPI_COMM_WORLD_SIZE", "4"},
                    {"OMPI_COMM_WORLD_RANK", "3"},
                    {"OMPI_COMM_WORLD_LOCAL_RANK", "1"}});
  EXPECT_THAT(who(variables), FieldsAre(Launcher::mpirun, 3, 4, 1));
}

TEST(Identity, RefusesVariablesThatMakeNoSense) {
  Variables variables = slurm_task();
  variables["SLURM_PROCID"] = "8";
  EXPECT_THAT([&] { who(variables); }, refuses("contradict"));
  variables["SLURM_PROCID"] = "six";
  EXPECT_THAT([&] { who(variables); }, refuses("SLURM_PROCID is 'six'"));
  variables.erase("SLURM_PROCID");
  EXPECT_THAT([&] { who(variables); }, refuses("SLURM_PROCID is not"));
}

std::optional<int> choose(const GpuSurvey& survey, Variables variables = {},
                          bool required = false) {
  return choose_gpu(survey, required, 2, Environment(std::move(variables)));
}

TEST(GpuChoice, TakesTheOnlyVisibleGpuOrElseTheLocalRanks) {
  EXPECT_EQ(choose({1}, {{"CUDA_VISIBLE_DEVICES", "2"}}), 0);
  EXPECT_EQ(choose({4}), 2);
}

TEST(GpuChoice, IsTheCpuOnlyWhereNoGpuWasPromised) {
  const GpuSurvey none{.obstacle = "no driver"};
  EXPECT_EQ(choose(none), std::nullopt);
  EXPECT_EQ(choose(none, {{"CUDA_VISIBLE_DEVICES", ""}, {"SLURM_JOB_GPUS", "0"}}), std::nullopt);
  EXPECT_THAT([&] { choose(none, {}, true); }, refuses("needs a GPU, but no driver"));
  EXPECT_THAT([&] { choose(none, {{"SLURM_STEP_GPUS", "3"}}); },
              refuses("granted a GPU (SLURM_STEP_GPUS=3)"));
  EXPECT_THAT([&] { choose({0, "too old", "update it"}); }, refuses("too old; update it"));
}

void place(const std::vector<Placement>& by_rank) { check_placements(by_rank, false); }

TEST(Placements, MayRepeatAnAddressOnAnotherHostOnly) {
  EXPECT_NO_THROW(place({{"a", "41"}, {"b", "41"}, {"b", "42"}}));
  EXPECT_NO_THROW(place({{"a", ""}, {"a", ""}}));
  EXPECT_THAT([] { place({{"a", "41"}, {"b", "41"}, {"b", "41"}}); },
              refuses("ranks 1 and 2 on b both chose GPU 41"));
  EXPECT_THAT([] { place({{"a", "41"}, {"b", ""}}); },
              refuses("only one of ranks 0 (a) and 1 (b)"));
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
