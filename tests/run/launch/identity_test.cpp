#include "run/launch/launchers.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

using test::refuses;

Identity who(Environment::Variables variables, const std::string& host = "host",
             MpiFamily mpi = MpiFamily::open_mpi, const std::string& name = "") {
  return identify({Environment(std::move(variables)), host, mpi}, name);
}

auto is(const char* launcher, int rank, int size, std::optional<int> local_rank, bool mpi = false) {
  return testing::FieldsAre(launcher, rank, size, local_rank, testing::_, testing::_, mpi);
}

Environment::Variables slurm_task() {
  return {{"SLURM_STEP_NUM_TASKS", "8"},
          {"SLURM_NTASKS", "16"},
          {"SLURM_PROCID", "6"},
          {"SLURM_LOCALID", "2"}};
}

TEST(Identity, IsAloneWithoutALauncherAndInABatchScript) {
  EXPECT_THAT(who({}), is("none", 0, 1, 0));
  EXPECT_THAT(who({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "4"}}), is("none", 0, 1, 0));
}

TEST(Identity, ComesFromTheStepAndKnowsWhetherItHasPmix) {
  auto variables = slurm_task();
  EXPECT_THAT(who(variables), is("srun", 6, 8, 2));
  variables["PMIX_RANK"] = "6";
  EXPECT_THAT(who(variables), is("srun", 6, 8, 2, true));
}

TEST(Identity, PrefersMpirunInsideASlurmJob) {
  auto variables = slurm_task();
  variables.insert({{"OMPI_COMM_WORLD_SIZE", "4"},
                    {"OMPI_COMM_WORLD_RANK", "3"},
                    {"OMPI_COMM_WORLD_LOCAL_RANK", "1"}});
  EXPECT_THAT(who(variables), is("mpirun", 3, 4, 1, true));
}

TEST(Identity, RefusesVariablesThatMakeNoSense) {
  auto variables = slurm_task();
  variables["SLURM_PROCID"] = "8";
  EXPECT_THAT([&] { who(variables); }, refuses("contradict"));
  variables["SLURM_PROCID"] = "six";
  EXPECT_THAT([&] { who(variables); }, refuses("SLURM_PROCID is 'six'"));
  variables.erase("SLURM_PROCID");
  EXPECT_THAT([&] { who(variables); }, refuses("SLURM_PROCID is not"));
}

TEST(Identity, IgnoresTorchVariablesThatOnlyEchoSlurms) {
  EXPECT_EQ(who({{"SLURM_JOB_ID", "1"}, {"WORLD_SIZE", "4"}}, "gpu-2").size, 1);
  Environment::Variables shell = {{"SLURM_JOB_ID", "1"},  {"SLURM_STEP_NUM_TASKS", "1"},
                                  {"SLURM_NTASKS", "4"},  {"SLURM_PROCID", "0"},
                                  {"SLURM_LOCALID", "0"}, {"RANK", "0"},
                                  {"WORLD_SIZE", "4"}};
  EXPECT_EQ(who(shell).size, 1);
  shell["SLURM_NTASKS"] = "1";
  EXPECT_EQ(who(shell).size, 4);
}

TEST(Identity, TakesAPodsRankFromRankOrElseFromItsName) {
  EXPECT_THAT(who({{"WORLD_SIZE", "12"}}, "my-job-11.svc.local"), is("env", 11, 12, {}));
  EXPECT_THAT(who({{"WORLD_SIZE", "4"}, {"RANK", "1"}, {"LOCAL_RANK", "0"}}, "job-worker-0"),
              is("env", 1, 4, 0));
  EXPECT_THAT([] { who({{"WORLD_SIZE", "4"}}, "laptop"); }, refuses("set RANK"));
}

TEST(Identity, MakesTheFirstWorkerRankZeroWhereThereIsNoChief) {
  const Identity identity = who({{"TF_CONFIG", R"({"cluster": {"worker": ["[fd00::1]:7", "b:8"]},
                                                   "task": {"type": "worker", "index": 1}})"}});
  EXPECT_THAT(identity, is("tf-config", 1, 2, {}));
  EXPECT_EQ(identity.rendezvous.host, "fd00::1");
  EXPECT_EQ(identity.rendezvous.ports, std::vector{7});
  EXPECT_THAT([] { who({{"TF_CONFIG", "{cluster"}}); }, refuses("TF_CONFIG cannot be read"));
}

TEST(Identity, TakesHydrasRanksOverThoseOfTheStepThatHoldsItsProxy) {
  auto variables = slurm_task();
  variables.insert({{"PMI_RANK", "5"}, {"PMI_SIZE", "8"}, {"MPI_LOCALRANKID", "1"}});
  EXPECT_THAT(who(variables), is("hydra", 5, 8, 1));
  EXPECT_TRUE(who(variables).rendezvous.host_is_a_guess);
  EXPECT_THAT(who(variables, "host", MpiFamily::mpich), is("hydra", 5, 8, 1, true));
}

TEST(Identity, JoinsByPmi2AndCrayShastaOnlyWithMpich) {
  auto variables = slurm_task();
  variables.insert({{"PMI_RANK", "6"}, {"PMI_SIZE", "8"}, {"PALS_RANKID", "6"}});
  EXPECT_THAT(who(variables), is("srun", 6, 8, 2));
  EXPECT_THAT(who(variables, "host", MpiFamily::mpich), is("srun", 6, 8, 2, true));
}

TEST(Identity, NeedsToBeToldTheSizeOfAPalsJob) {
  Environment::Variables variables = {{"PALS_RANKID", "0"}, {"PALS_LOCAL_RANKID", "0"}};
  EXPECT_THAT([&] { who(variables); }, refuses("PALS_WORLD_SIZE"));
  variables["PMI_SIZE"] = "4";
  EXPECT_THAT(who(variables), is("pals", 0, 4, 0));
}

TEST(Identity, CountsKubeflowsPodsAndRefusesAnElasticJob) {
  Environment::Variables variables = {{"PET_NNODES", "3"},
                                      {"PET_NODE_RANK", "2"},
                                      {"RANK", "2"},
                                      {"WORLD_SIZE", "12"},
                                      {"PET_MASTER_ADDR", "first"}};
  EXPECT_THAT(who(variables), is("kubeflow", 2, 3, {}));
  EXPECT_EQ(who(variables).rendezvous.host, "first");
  variables["PET_NNODES"] = "1:3";
  EXPECT_THAT([&] { who(variables); }, refuses("elastic"));
}

TEST(Identity, NeverLeavesAPartOfALargerJobAloneUnlessTold) {
  for (const char* name : {"MV2_COMM_WORLD_SIZE", "JSM_NAMESPACE_SIZE", "FLUX_JOB_SIZE", "RANK",
                           "LOCAL_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    EXPECT_THAT(([&] { who({{name, "2"}}); }), refuses(std::string(name) + "=2"));
    EXPECT_THAT(who({{name, "2"}}, "host", MpiFamily::open_mpi, "none"), is("none", 0, 1, 0));
  }
}

TEST(Identity, TrustsTheLauncherThatIsNamed) {
  auto variables = slurm_task();
  variables.insert({{"PMI_RANK", "1"}, {"PMI_SIZE", "2"}});
  EXPECT_THAT(who(variables, "host", MpiFamily::open_mpi, "slurm"), is("srun", 6, 8, 2));
  EXPECT_THAT([&] { who(variables, "host", MpiFamily::open_mpi, "torchrun"); },
              refuses("RANK is not set"));
}

TEST(NodeList, GivesItsFirstHost) {
  for (const auto& [list, first] : {std::pair{"linux[1,2]", "linux1"},
                                    {"alpha,beta,gamma", "alpha"},
                                    {"b04-[09-10]", "b04-09"},
                                    {"nodeA,nodeB[001,003],nodeC", "nodeA"},
                                    {"foo0[10-20],foo-m11-16", "foo010"},
                                    {"r[2-3]n[07,09]-ib", "r2n07-ib"}}) {
    EXPECT_EQ(first_host(list), first);
  }
}

}  // namespace
}  // namespace convoy
