// How engines are chosen, on the stand-in's clock: cuDNN's third suggestion is its fastest.
#include <fstream>

#include "backend/cuda/cuda_backend.h"
#include "check/blocks.h"
#include "check/case_builder.h"
#include "model/zoo.h"
#include "runtime/budget.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Not;
using testing::StartsWith;
using Lines = std::vector<std::string>;

class EngineChoice : public testing::Test {
 protected:
  EngineChoice() {
    const Shape x{2, 8, 8, 64};
    conv = {
        builder_.activation(x), builder_.activation({64, 3, 3, 64}), builder_.result(x), {1, 1}};
    with_statistics = {conv, builder_.output(DType::f64, {.n = 2, .c = 64})};
    ::setenv("STAND_IN_TRACE", (folder / "trace").c_str(), 1);
  }
  ~EngineChoice() override {
    for (const char* name : {"STAND_IN_TRACE", "STAND_IN_FAULT", "STAND_IN_GPU"}) {
      ::unsetenv(name);
    }
  }

  // The convolutions that a new back end executes to prepare the operation and run it once.
  Lines executed(const Op& op, const CudaOptions& options = {}) {
    std::filesystem::remove(folder / "trace");
    open_gpu(describe_gpu(0));
    const auto backend = make_cuda_backend(*world_, describe_gpu(0), options);
    const Kernel kernel = backend->prepare(op);
    std::vector<std::byte> image = builder_.image();
    std::vector<std::byte> scratch(kernel.scratch_bytes + 1);
    run_on_blocks(*backend, kernel, Lane::compute, {image, scratch});
    Lines lines;
    std::ifstream trace(folder / "trace");
    for (std::string line; std::getline(trace, line);) {
      if (line.find("convolution") != std::string::npos) {
        lines.push_back(line.substr(0, line.find(" on ")));
      }
    }
    return lines;
  }

  test::TempFolder folder;
  CudaOptions cached{.engine_cache = folder / "cache"};
  Conv conv;
  ConvStats with_statistics;

 private:
  CaseBuilder builder_{Precision::fp16, kChannelGroup};
  std::unique_ptr<World> world_ = solo_world();
};

TEST_F(EngineChoice, IsTheFastestThatRuns) {
  EXPECT_EQ(executed(conv).back(), "convolution 2");
  ::setenv("STAND_IN_FAULT", "refusing-engine", 1);
  EXPECT_EQ(executed(conv).back(), "convolution 1");
}

TEST_F(EngineChoice, IsRememberedForOneKindOfGpu) {
  EXPECT_GT(executed(conv, cached).size(), 5);
  EXPECT_THAT(executed(conv, cached), ElementsAre("convolution 2"));
  ::setenv("STAND_IN_GPU", "A10G", 1);
  EXPECT_GT(executed(conv, cached).size(), 5);
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(cached.engine_cache)), 2);
}

TEST_F(EngineChoice, SurvivesAStaleOrUnwritableCache) {
  executed(conv, cached);
  const Path file = std::filesystem::directory_iterator(cached.engine_cache)->path();
  std::filesystem::resize_file(file, std::filesystem::file_size(file) - 5);
  EXPECT_GT(executed(conv, cached).size(), 5);
  EXPECT_THAT(executed(conv, cached), ElementsAre("convolution 2"));
  EXPECT_EQ(executed(conv, {.engine_cache = "/proc/convoy"}).back(), "convolution 2");
}

TEST_F(EngineChoice, IsFixedAndUntimedWhenDeterministic) {
  executed(with_statistics, cached);
  cached.deterministic = true;
  EXPECT_THAT(executed(with_statistics, cached), ElementsAre("convolution 0"));
}

TEST_F(EngineChoice, FusesStatisticsWhenThatIsRightAndFaster) {
  EXPECT_THAT(executed(with_statistics, cached).back(), StartsWith("fused"));
  EXPECT_THAT(executed(with_statistics, cached), ElementsAre(StartsWith("fused")));
}

TEST_F(EngineChoice, KeepsStatisticsApartWhenFusingIsWrongOrSlower) {
  for (const char* fault : {"wrong-fusion", "slow-fusion"}) {
    ::setenv("STAND_IN_FAULT", fault, 1);
    const CudaOptions options{.engine_cache = folder / fault};
    const Lines first = executed(with_statistics, options);
    EXPECT_THAT(first, Contains(StartsWith("fused")));
    EXPECT_THAT(first.back(), Not(StartsWith("fused")));
    EXPECT_THAT(executed(with_statistics, options), ElementsAre("convolution 2"));
  }
}

// With the largest workspace allowed for every convolution.
TEST(GpuMemory, ResNet50AtBatch256InBf16FitsIn12Gigabytes) {
  const auto world = solo_world();
  open_gpu(describe_gpu(0));
  const auto backend = make_cuda_backend(*world, describe_gpu(0), {});
  const StepConfig config{.batch = 256,
                          .global_batch = 256,
                          .precision = Precision::bf16,
                          .optimizer = {.momentum = 0.9}};
  EXPECT_LT(bytes_needed(*backend, build_model("resnet50", {1, 224, 224, 3}, 1000),
                         adapted(config, backend->traits())),
            12e9);
}

}  // namespace
}  // namespace convoy
