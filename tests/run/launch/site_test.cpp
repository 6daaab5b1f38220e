#include "run/launch/site.h"

#include "run/comm/tcp/rendezvous.h"
#include "run/launch/host_facts.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

using test::refuses;
using testing::ElementsAre;
using testing::HasSubstr;

void place(const std::vector<Placement>& by_rank) { check_placements(by_rank, false); }

TEST(Placements, MayRepeatAnAddressOnAnotherHostOnly) {
  EXPECT_NO_THROW(place({{"a", "41"}, {"b", "41"}, {"b", "42"}}));
  EXPECT_NO_THROW(place({{"a", ""}, {"a", ""}}));
  EXPECT_THAT([] { place({{"a", "41"}, {"b", "41"}, {"b", "41"}}); },
              refuses("ranks 1 and 2 on b both chose GPU 41"));
  EXPECT_THAT([] { place({{"a", "41"}, {"b", ""}}); },
              refuses("only one of ranks 0 (a) and 1 (b)"));
}

TEST(Placements, NameMigWhenTwoSlicesShareACard) {
  const Placement slice{.host = "a", .gpu = "41", .gpu_uuid = "1f"};
  const Placement other{.host = "a", .gpu = "41", .gpu_uuid = "2e"};
  EXPECT_THAT([&] { place({slice, other}); }, refuses("MIG slices of one GPU"));
  EXPECT_THAT([&] { place({slice, slice}); }, refuses("both chose GPU 41"));
}

// The warnings for a sound job on two hosts, once `change` has been made to its last rank.
std::vector<std::string> warnings_after(const std::function<void(Placement&)>& change,
                                        Environment::Variables variables = {}) {
  std::vector<Placement> job;
  for (const auto& [host, gpu] : {std::pair{"a", "41"}, {"a", "42"}, {"b", "41"}, {"b", "42"}}) {
    job.push_back({host, gpu, "A100", 1, 2, "0-9", 10, std::uint64_t{1} << 30});
  }
  change(job.back());
  return site_warnings(job, 3, Environment(std::move(variables)));
}

TEST(SiteWarnings, NameMissingCoresAFarGpuAndAFabricWithoutItsPlugin) {
  EXPECT_THAT(warnings_after([](Placement& own) { own.granted_cpus = 8; }),
              ElementsAre(HasSubstr("--cpus-per-task")));
  EXPECT_THAT(warnings_after([](Placement& own) { own.gpu_cpus = "32-63"; }),
              ElementsAre(HasSubstr("its GPU is near 32-63")));
  EXPECT_THAT(warnings_after([](Placement& own) { own.fabric_without_plugin = "EFA"; }),
              ElementsAre(HasSubstr("aws-ofi-nccl")));
}

TEST(HostFacts, FindSlingshotAndEfa) {
  const test::TempFolder root;
  EXPECT_EQ(fabric_without_plugin(root.path()), "");
  std::filesystem::create_directories(root / "sys/class/cxi/cxi0");
  EXPECT_EQ(fabric_without_plugin(root.path()), "Slingshot");
  const Path device = root / "sys/class/infiniband/rdmap0/device";
  std::filesystem::create_directories(device);
  std::filesystem::create_symlink("../../bus/pci/drivers/efa", device / "driver");
  EXPECT_EQ(fabric_without_plugin(root.path()), "EFA");
}

TEST(Site, WarnsOfEachFaultAndOfNothingElse) {
  const auto only = [](const char* words) { return ElementsAre(HasSubstr(words)); };
  const auto idle_fabric = [](Placement& own) { own.idle_fabric = true; };
  EXPECT_THAT(warnings_after([](Placement& /*own*/) {}), ElementsAre());
  EXPECT_THAT(warnings_after([](Placement& own) { own.gpu_name = "T4"; }),
              only("rank 3 (b) has a T4"));
  EXPECT_THAT(warnings_after([](Placement& own) { own.cores = 2; }), only("--cpus-per-task"));
  EXPECT_THAT(warnings_after([](Placement& own) { own.shared_memory = 64 << 20; }),
              only("/dev/shm"));
  EXPECT_THAT(warnings_after([](Placement& own) { own.visible_gpus = 4; }), only("--nproc gpu"));
  EXPECT_THAT(warnings_after([](Placement& own) { own.openable_gpus = 1; }),
              only("--gpu-bind=none"));
  EXPECT_THAT(warnings_after(idle_fabric), only("InfiniBand"));
  EXPECT_THAT(warnings_after(idle_fabric, {{"NCCL_IB_DISABLE", "1"}}), ElementsAre());
}

TEST(Interfaces, AreChosenAsNcclChoosesThem) {
  const std::vector<tcp::Interface> host = {
      {"lo", "127.0.0.1"}, {"eth10", "10.0.0.10"}, {"eth1", "10.0.0.1"}, {"bond0", "10.1.0.1"}};
  EXPECT_EQ(tcp::choose_address("", host), "");
  EXPECT_EQ(tcp::choose_address("bond,eth", host), "10.1.0.1");
  EXPECT_EQ(tcp::choose_address("ib,eth1", host), "10.0.0.10");
  EXPECT_EQ(tcp::choose_address("=eth1", host), "10.0.0.1");
  EXPECT_EQ(tcp::choose_address("^eth,docker", host), "10.1.0.1");
  EXPECT_EQ(tcp::choose_address("^=eth10", host), "10.0.0.1");
  EXPECT_THAT([&] { tcp::choose_address("ib", host); }, refuses("(lo, eth10, eth1, bond0)"));
}

}  // namespace
}  // namespace convoy
