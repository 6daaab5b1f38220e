// The real cuDNN plans every convolution of every built-in model, for GPUs that are only described.
#include <set>

#include "backend/cuda/cudnn_plans.h"
#include "model/zoo.h"
#include "plan/programs.h"
#include "tests/cuda_host/stand_in/gpu_models.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

using stand_in::GpuModel;

StepConfig on_a_gpu(int batch, Precision precision) {
  return {.batch = batch,
          .global_batch = batch,
          .precision = precision,
          .image_channel_multiple = kChannelGroup,
          .optimizer = {.momentum = 0.9}};
}

// By signature, at the sizes that each model is usually trained at.
std::map<std::string, ConvProblem> convolutions(Precision precision,
                                                const std::vector<std::string>& models) {
  const std::set<std::string> imagenet = {"resnet18", "resnet34", "resnet50", "resnet101",
                                          "resnet152"};
  std::map<std::string, ConvProblem> problems;
  for (const std::string& name : models) {
    const bool large = imagenet.contains(name);
    const Shape small = name == "simple-cnn" ? Shape{1, 28, 28, 1} : Shape{1, 32, 32, 3};
    const Network network =
        build_model(name, large ? Shape{1, 224, 224, 3} : small, large ? 1000 : 10);
    const StepConfig config = on_a_gpu(large ? 256 : 128, precision);
    for (const Instruction& instruction :
         training_program(network, config, {network, config}).instructions) {
      if (const auto problem = conv_problem(instruction.op)) {
        problems.emplace(cuda::signature_of(*problem), *problem);
      }
    }
  }
  return problems;
}

class CudnnPlans : public testing::TestWithParam<std::string> {
 protected:
  const GpuModel& model = *std::ranges::find(stand_in::gpu_models(), GetParam(), &GpuModel::name);
  const cuda::PlanTarget target{.properties = model.properties()};
};

TEST_P(CudnnPlans, ExistForEveryConvolutionOnTensorCoresWithinTheWorkspaceCap) {
  using enum Precision;
  for (const Precision precision :
       model.capability >= 80 ? std::vector{fp32, tf32, bf16, fp16} : std::vector{fp32, fp16}) {
    const auto problems = convolutions(precision, model_names());
    EXPECT_GT(problems.size(), 150);
    for (const auto& [signature, problem] : problems) {
      for (const bool deterministic : {false, true}) {
        const auto plans = cuda::list_plans(problem, target, {.deterministic = deterministic});
        ASSERT_EQ(plans.size(), 1) << signature << (deterministic ? ", deterministic" : "");
        EXPECT_EQ(plans[0].tensor_cores, precision != fp32)
            << signature << (deterministic ? ", deterministic" : "");
        EXPECT_LE(plans[0].workspace_bytes, std::size_t{precision == tf32 ? 2048U : 512U} << 20)
            << signature;
      }
    }
  }
}

TEST_P(CudnnPlans, AreFoundAgainByName) {
  const ConvProblem problem = convolutions(Precision::fp16, {"resnet18"}).begin()->second;
  const auto plans = cuda::list_plans(problem, target, {.most = 5});
  ASSERT_GT(plans.size(), 1);
  const auto found = cuda::list_plans(problem, target, {.name = plans.back().name});
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].name, plans.back().name);
  EXPECT_TRUE(cuda::list_plans(problem, target, {.name = "engine 9999"}).empty());
}

INSTANTIATE_TEST_SUITE_P(For, CudnnPlans, testing::Values("T4", "A100", "A10G", "H100"));

TEST(FusedCudnnPlans, ExistForResNet50InFp16) {
  const cuda::PlanTarget a100{.properties = stand_in::chosen_gpu_model().properties()};
  int planned = 0;
  for (const auto& [signature, problem] : convolutions(Precision::fp16, {"resnet50"})) {
    if (problem.pass == ConvPass::forward && !problem.is_linear()) {
      planned += static_cast<int>(cuda::list_plans(problem, a100, {.statistics = true}).size());
    }
  }
  EXPECT_GE(planned, 22);  // of 23 shapes
}

}  // namespace
}  // namespace convoy
