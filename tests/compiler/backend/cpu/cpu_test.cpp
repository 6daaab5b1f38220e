#include <hwy/targets.h>

#include <cmath>
#include <set>
#include <valarray>

#include "compiler/backend/cpu/cpu_backend.h"
#include "compiler/backend/cpu/onednn.h"
#include "compiler/backend/cpu/own_convolutions.h"
#include "compiler/backend/reference/reference_backend.h"
#include "compiler/check/blocks.h"
#include "compiler/check/checker.h"
#include "compiler/lower/programs.h"
#include "compiler/model/zoo.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"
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
    for (const Case& entry : all_cases(cpu_traits(""))) {
      EXPECT_EQ(check_case(entry, Precision::fp32, *subject, *reference).value_or(""), "")
          << cpu::vector_unit();
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

// Large enough for several blocks and chunks, and for threads to split rows as well as columns.
TEST(CpuKernels, ConvolveAsOneDnnDoesHoweverTheWorkIsSharedOut) {
  const OneDnn direct;
  std::set<std::string> compared;
  for (const auto& [x, filters, window] :
       {std::tuple{Shape{6, 30, 27, 32}, 32, Window::of(3, 3, 1, 1)},
        {{13, 14, 14, 256}, 320, Window::of(3, 3, 1, 1)},
        {{9, 7, 7, 512}, 512, Window::of(3, 3, 1, 1)},
        {{3, 13, 13, 384}, 512, Window::of(3, 3, 2, 1)},
        {{5, 9, 9, 2048}, 1024, Window::of(1, 1, 1, 0)},
        {{3, 61, 47, 3}, 64, Window::of(7, 7, 2, 3)}}) {
    CaseBuilder builder(Precision::fp32, 1);
    ConvProblem problem{ConvPass::forward,
                        builder.activation(x),
                        builder.activation({filters, window.rows.size, window.columns.size, x.c}),
                        builder.activation(window.slide(x, filters)),
                        {window}};
    for (const auto& [pass, output] : {std::pair{ConvPass::forward, problem.y},
                                       {ConvPass::dgrad, problem.x},
                                       {ConvPass::wgrad, problem.w}}) {
      problem.pass = pass;
      const auto result_of = [&, output = output](const Kernel& kernel) {
        std::vector<std::byte> memory = builder.memory();
        std::vector<std::byte> scratch(kernel.scratch_bytes, CaseBuilder::kGuard);
        std::byte* base = memory.data();
        kernel.run({{&base, 1}, scratch.data()});
        const auto* values = reinterpret_cast<const float*>(base + output.offset);
        return std::valarray<float>(values, output.elements());
      };
      cpu::set_threads(2);
      const std::valarray<float> expected = result_of(direct.prepare(problem));
      for (const int threads : {1, 3, 16}) {
        cpu::set_threads(threads);
        if (const auto own = prepare_own_convolution(problem, {})) {
          const std::valarray<float> error = result_of(*own) - expected;
          EXPECT_LT(std::sqrt((error * error).sum() / (expected * expected).sum()), 1e-5)
              << own->implementation << " " << x.c << " " << static_cast<int>(pass) << " "
              << threads;
          compared.insert(fmt::format("{} {}", own->implementation, static_cast<int>(pass)));
        }
      }
    }
  }
  EXPECT_THAT(compared, testing::IsSupersetOf({"direct 0", "direct 1", "direct 2", "winograd 4x4 0",
                                               "winograd 4x4 1", "winograd 4x4 2"}));
}

// Two values either side of `centre`, so that the variance is known exactly.
std::vector<double> sums_around(float centre, int threads) {
  constexpr std::int64_t kRows = 40000;
  std::vector<float> x(kRows * kChannelGroup);
  for (std::size_t i = 0; i < x.size(); ++i) {
    x[i] = centre + (i / kChannelGroup % 2 == 0 ? 0.1F : -0.1F);
  }
  std::vector<double> sums(std::size_t{2} * kChannelGroup);
  const BnStats args{{0, 0, DType::f32, {.n = kRows, .c = kChannelGroup}, 0, x.data()},
                     Tensor{.buffer = 0, .data = sums.data()}};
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

// Convolutions make no such promise.
TEST(CpuKernels, GiveTheSameBitsOnAnyNumberOfThreads) {
  EXPECT_EQ(sums_around(0.3F, 1), sums_around(0.3F, 5));

  const auto world = solo_world();
  const auto memory_after = [&](const Op& op, std::vector<std::byte> memory, int threads) {
    const auto backend = make_cpu_backend(*world, threads);
    const Kernel kernel = backend->prepare(op);
    std::vector<std::byte> scratch(kernel.scratch_bytes, CaseBuilder::kGuard);
    run_on_blocks(*backend, kernel, Lane::compute, {memory, scratch});
    return memory;
  };
  for (const Case& entry : all_cases(cpu_traits(""))) {
    CaseBuilder builder(Precision::fp32, 1);
    if (const Op op = entry.build(builder); !conv_problem(op)) {
      EXPECT_TRUE(memory_after(op, builder.memory(), 1) == memory_after(op, builder.memory(), 5))
          << name_of(op) << ", " << entry.name;
    }
  }
}

TEST(CpuBackend, UsesNoneOfOneDnnsReferenceCode) {
  const auto world = solo_world();
  const auto backend = make_cpu_backend(*world, 2);
  for (const char* name : {"simple-cnn", "resnet20", "resnet50", "resnext50_32x4d"}) {
    const Graph network = build_model(name, {1, 64, 64, 3}, 10);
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
