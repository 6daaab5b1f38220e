// Times the CPU back end's operations at a ResNet's sizes. Each is first checked against the
// reference, on a batch of one.
#include <benchmark/benchmark.h>

#include <cstring>

#include "compiler/backend/cpu/cpu_backend.h"
#include "compiler/backend/reference/reference_backend.h"
#include "compiler/check/checker.h"
#include "compiler/plan/cost.h"
#include "run/launch/cores.h"

namespace convoy {
namespace {

constexpr int kBatch = 32;
constexpr int kChannels = 64;
constexpr Shape kFilter{kChannels, 3, 3, kChannels};
constexpr ConvGeometry kSame{Window::of(3, 3, 1, 1)};
constexpr Window kPool = Window::of(3, 3, 2, 1);

using Build = Op (*)(CaseBuilder&, Shape);

Affine normed(CaseBuilder& b, Shape map) {
  return {b.activation(map), b.vector(map.c), b.vector(map.c)};
}

Shape mask_of(Shape map) { return {map.n, map.h, map.w, map.c / kChannelGroup}; }

NormGrads norm(CaseBuilder& b, Shape map) {
  const auto some = [&] { return b.vector(map.c); };
  return {NormGrad{b.activation(map), some(), some(), some(), some(), some(), b.result(map)}};
}

Op adam(CaseBuilder& b, Shape map) {
  const auto count = static_cast<int>(map.elements());
  return Update{.gradients = b.vector(count),
                .lr = b.random(DType::f64, {}, 0.001, 0.002),
                .step = b.record(StepState{}),
                .weights = b.vector(count),
                .first = b.vector(count),
                .second = b.vector(count, 0.1, 1),
                .optimizer = {.kind = OptimizerKind::adam}};
}

constexpr Build kOperations[] = {
    [](CaseBuilder& b, Shape map) -> Op {
      return Conv{b.activation(map), b.activation(kFilter), b.result(map), kSame};
    },
    [](CaseBuilder& b, Shape map) -> Op {
      return ConvDgrad{b.activation(map), b.activation(kFilter), b.result(map), kSame};
    },
    [](CaseBuilder& b, Shape map) -> Op {
      return ConvWgrad{b.activation(map), b.activation(map), b.result(kFilter), kSame};
    },
    [](CaseBuilder& b, Shape map) -> Op {
      return BnStats{b.activation(map), b.output(DType::f64, {.n = 2, .c = map.c})};
    },
    [](CaseBuilder& b, Shape map) -> Op {
      return BnApply{normed(b, map),
                     {b.activation(map)},
                     true,
                     b.result(map),
                     b.output(DType::u8, mask_of(map))};
    },
    [](CaseBuilder& b, Shape map) -> Op {
      return BnGradReduce{b.activation(map), b.random(DType::u8, mask_of(map), 0, 256),
                          norm(b, map)};
    },
    [](CaseBuilder& b, Shape map) -> Op {
      return BnGradApply{b.activation(map), b.random(DType::u8, mask_of(map), 0, 256), norm(b, map),
                         map.rows()};
    },
    [](CaseBuilder& b, Shape map) -> Op {
      const Shape pooled = kPool.slide(map, map.c);
      return MaxPool{normed(b, map), true, kPool, b.result(pooled), b.output(DType::u8, pooled)};
    },
    adam,
};

void time_operation(benchmark::State& state) {
  const Build build = kOperations[state.range(0)];
  const auto world = solo_world();
  const auto backend = make_cpu_backend(*world, default_threads(*world));
  const Case small{"one image", [&](CaseBuilder& b) { return build(b, {1, 28, 28, kChannels}); }};
  if (const auto fault =
          check_case(small, Precision::fp32, *backend, *make_reference_backend(*world))) {
    state.SkipWithError(fault->c_str());
    return;
  }

  CaseBuilder builder(Precision::fp32, 1);
  const Op op = build(builder, {kBatch, 56, 56, kChannels});
  const Kernel kernel = backend->prepare(op);
  const std::vector<std::byte>& operands = builder.memory();
  const Allocation memory =
      backend->allocate(operands.size() + kernel.scratch_bytes, Place::device);
  std::byte* const base = memory.get();
  std::memcpy(base, operands.data(), operands.size());
  while (state.KeepRunning()) {
    kernel.run({{&base, 1}, base + operands.size()});
  }
  const Cost cost = cost_of(op);
  state.SetLabel(std::string(name_of(op)) + " on " + backend->traits().description);
  state.counters[cost.flops > 0 ? "FLOP" : "bytes"] = {
      cost.flops > 0 ? cost.flops : static_cast<double>(cost.bytes),
      benchmark::Counter::kIsIterationInvariantRate};
}

BENCHMARK(time_operation)
    ->DenseRange(0, std::size(kOperations) - 1)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond)
    ->MinTime(0.2)
    ->Repetitions(5)
    ->DisplayAggregatesOnly();

}  // namespace
}  // namespace convoy

BENCHMARK_MAIN();
