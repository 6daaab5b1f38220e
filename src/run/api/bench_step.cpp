#include "base/agreement.h"
#include "base/quantile.h"
#include "compiler/bench/probes.h"
#include "compiler/plan/cost.h"
#include "run/api/bench.h"
#include "run/setup/device.h"
#include "run/setup/synthetic_step.h"

namespace convoy {
namespace {

void add_profile(Backend& backend, StepBenchmark& benchmark, int repeats, StepBenchResult& result) {
  const Peaks peaks = measure_peaks(backend, benchmark.engine().config().precision);
  result.peak_gflop_per_s = peaks.flops / 1e9;
  result.peak_gb_per_s = peaks.bytes / 1e9;
  const Executor& executor = benchmark.engine().training();
  const std::vector<double> seconds = benchmark.time_instructions(repeats);
  for (std::size_t i = 0; i < seconds.size(); ++i) {
    const Instruction& instruction = executor.program().instructions[i];
    const Cost cost = cost_of(instruction.op);
    const auto bytes = static_cast<double>(cost.bytes);
    const double at_peak = cost.flops > 0 ? cost.flops / peaks.flops : bytes / peaks.bytes;
    result.profile.push_back({name_of(instruction.op), instruction.label, 1e3 * seconds[i],
                              cost.flops / seconds[i] / 1e9, bytes / seconds[i] / 1e9,
                              at_peak / seconds[i], executor.kernel(i).implementation});
  }
}

StepBenchResult measure(StepBenchmark& benchmark, int steps) {
  benchmark.warm_up();
  const std::vector<double> seconds = benchmark.time_steps(steps);
  const double usual = median(seconds);
  const StepConfig& config = benchmark.engine().config();
  const FastPaths paths = benchmark.engine().fast_paths();
  return {.precision = name_of(config.precision),
          .batch_size = config.batch,
          .ranks = config.ranks,
          .images_per_s = config.global_batch / usual,
          .step_ms = 1e3 * usual,
          .step_ms_p25 = 1e3 * quantile(seconds, 0.25),
          .step_ms_p75 = 1e3 * quantile(seconds, 0.75),
          .memory_bytes = benchmark.engine().device_bytes(),
          .fast_paths = paths.kept,
          .dropped = paths.dropped};
}

}  // namespace

StepBenchResult bench_step(const Session& session, const StepBenchSpec& spec) {
  World& world = session.world();
  StepConfig config;
  std::unique_ptr<Graph> network;
  together(world, [&] {
    network = std::make_unique<Graph>(synthetic_network(spec.synthetic));
    config = synthetic_config(spec.synthetic, world.size());
  });
  const Device device = open_device(session, spec.device);
  device.configure(config);
  const auto benchmark = make_benchmark(world, *device.backend, *network, config);

  StepBenchResult result;
  or_abort(world, [&] {
    result = measure(*benchmark, *spec.steps);
    if (*spec.profile) {
      add_profile(*device.backend, *benchmark, *spec.steps, result);
    }
  });
  result.model = network->name();
  result.device = device.backend->traits().description;
  return result;
}

}  // namespace convoy
