#include "compiler/bench/probes.h"

#include <algorithm>

#include "base/stopwatch.h"
#include "compiler/plan/cost.h"

namespace convoy {
namespace {

constexpr int kPeakRepeats = 7;

// On zeros. Each time is the mean of `burst` launches, which hides the wait for the device.
std::vector<double> time_operation(Backend& backend, Op op, Lane lane, int repeats, int burst) {
  std::vector<Allocation> memory;
  std::vector<std::byte*> buffers;
  for (const Use& use : isolate(op)) {
    buffers.push_back(
        memory.emplace_back(backend.allocate(use.tensor.bytes(), Place::device)).get());
    backend.clear(buffers.back(), use.tensor.bytes(), lane);
  }
  const Kernel kernel = backend.prepare(op);
  const Allocation scratch = backend.allocate(kernel.scratch_bytes, Place::device);
  const Event done = backend.create_event();
  std::vector<double> seconds;
  for (int repeat = 0; repeat <= repeats; ++repeat) {
    const Stopwatch watch;
    for (int i = 0; i < burst; ++i) {
      kernel.run({buffers, scratch.get(), lane});
    }
    backend.drain(lane, done);
    seconds.push_back(watch.seconds() / burst);
  }
  seconds.erase(seconds.begin());  // which warmed up
  return seconds;
}

}  // namespace

Peaks measure_peaks(Backend& backend, Precision precision) {
  const auto tensor = [](DType type, Shape shape) { return Tensor{kStateBuffer, 0, type, shape}; };
  const auto fastest = [&](const Op& op) {
    return std::ranges::min(
        time_operation(backend, op, Lane::compute, kPeakRepeats, backend.traits().steps_in_flight));
  };
  const Tensor large = tensor(master_type(precision), {.c = 1 << 25});
  const Blend sweep{large, large, 1};
  Peaks peaks{.bytes = static_cast<double>(cost_of(sweep).bytes) / fastest(sweep)};
  for (int repeat = 0; repeat < kPeakRepeats; ++repeat) {
    const Stopwatch watch;
    const double flops = backend.exercise_multipliers();
    peaks.flops = std::max(peaks.flops, flops / watch.seconds());
  }
  if (backend.traits().captures) {
    const Tensor map = tensor(compute_type(precision), {16, 32, 32, 2048});
    const Conv product{
        map, tensor(map.type, {2048, 1, 1, 2048}), map, {.tf32 = precision == Precision::tf32}};
    peaks.flops = cost_of(product).flops / fastest(product);
  }
  return peaks;
}

std::vector<double> time_all_reduce(Backend& backend, std::size_t bytes, int repeats) {
  const Tensor values{kStateBuffer, 0, DType::f32, {.c = static_cast<int>(bytes / sizeof(float))}};
  return time_operation(backend, AllReduce{values}, Lane::communication, repeats, 4);
}

}  // namespace convoy
