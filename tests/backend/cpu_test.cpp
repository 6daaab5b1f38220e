#include <hwy/targets.h>

#include <cmath>

#include "backend/cpu/cpu_backend.h"
#include "backend/reference/reference_backend.h"
#include "check/checker.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"
#include "model/zoo.h"
#include "plan/programs.h"
#include "tests/support/fixtures.h"

namespace convoy {
namespace {

namespace cpu = kernels::cpu;

TEST(CpuKernels, MatchTheReferenceOnEveryInstructionSet) {
  const auto world = solo_world();
  const auto subject = make_cpu_backend(*world, 2);
  const auto reference = make_reference_backend(*world);
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const Case& entry : all_cases()) {
      EXPECT_EQ(check_case(entry, Precision::fp32, *subject, *reference).value_or(""), "")
          << cpu::vector_unit();
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

// Two values either side of `centre`, so that the variance is known exactly.
std::vector<double> sums_around(float centre, int threads) {
  constexpr std::int64_t kRows = 40000;
  std::vector<float> x(kRows * kChannelGroup);
  for (std::size_t i = 0; i < x.size(); ++i) {
    x[i] = centre + (i / kChannelGroup % 2 == 0 ? 0.1F : -0.1F);
  }
  std::vector<double> sums(std::size_t{2} * kChannelGroup);
  const kernels::BnStatsArgs args{{DType::f32, kRows, kChannelGroup}, x.data(), sums.data()};
  std::vector<std::byte> scratch(cpu::scratch_bytes(args));
  cpu::set_threads(threads);
  cpu::run(args, scratch.data());
  for (double& sum : sums) {
    sum /= kRows;
  }
  return sums;
}

TEST(CpuKernels, KeepTheVarianceWhenTheMeanIsFarFromZero) {
  const std::vector<double> means = sums_around(1000, 2);
  EXPECT_NEAR(means[kChannelGroup] - means[0] * means[0], 0.01, 1e-4);
}

TEST(CpuKernels, SumAlikeOnAnyNumberOfThreads) {
  EXPECT_EQ(sums_around(0.3F, 1), sums_around(0.3F, 5));
}

TEST(CpuBackend, UsesNoneOfOneDnnsReferenceCode) {
  const auto world = solo_world();
  const auto backend = make_cpu_backend(*world, 2);
  for (const char* name : {"simple-cnn", "resnet20", "resnet50"}) {
    const Network network = build_model(name, {1, 64, 64, 3}, 10);
    const StepConfig config{.batch = 4, .global_batch = 4};
    for (const Instruction& instruction :
         training_program(network, config, {network, config}).instructions) {
      EXPECT_THAT(backend->prepare(instruction.op).implementation,
                  testing::Not(testing::HasSubstr("ref")))
          << name << " " << instruction.label;
    }
  }
}

}  // namespace
}  // namespace convoy
