// How long a save of ResNet-50 with momentum holds training up, beside a plain copy of as many
// bytes, and how long the whole save takes in the background.
#include <benchmark/benchmark.h>
#include <unistd.h>

#include <cstring>

#include "base/stopwatch.h"
#include "compiler/backend/cpu/cpu_backend.h"
#include "compiler/model/zoo.h"
#include "compiler/runtime/host_state.h"
#include "compiler/runtime/synthetic.h"
#include "run/train/async_checkpointer.h"

namespace convoy {
namespace {

void save_resnet50(benchmark::State& state) {
  const auto world = solo_world();
  const auto backend = make_cpu_backend(*world, 1);
  const Graph network = build_model("resnet50", {1, 224, 224, 3}, 1000);
  Engine engine(*backend, {*backend, network, {.optimizer = {.momentum = 0.9}}}, 1);
  start_synthetic(engine, network, 0);

  const Path path =
      std::filesystem::temp_directory_path() / ("convoy-bench-" + std::to_string(::getpid()));
  RunFolder folder(path, {}, silent_logger());
  folder.begin("");
  AsyncCheckpointer checkpointer(folder, engine, world->activity(), {},
                                 CheckpointSchedule({}, 1, 0));
  const Allocation copy = engine.state().allocate_host_copy();
  const std::size_t bytes = engine.layout().saved_bytes();

  double copying = 0;
  double writing = 0;
  while (state.KeepRunning()) {
    Stopwatch watch;
    std::memcpy(copy.get(), engine.state().base(), bytes);
    benchmark::ClobberMemory();
    copying = watch.lap();
    checkpointer.start({}, false);
    const double stall = watch.lap();
    checkpointer.wait();
    writing = watch.lap();
    state.SetIterationTime(stall);
    state.counters["stall/memcpy"] = stall / copying;
  }
  state.counters["memcpy_ms"] = 1000 * copying;
  state.counters["background_ms"] = 1000 * writing;
  state.SetBytesProcessed(state.iterations() * static_cast<std::int64_t>(bytes));

  const Path file = CheckpointStore(path).path_of(0);
  if (parse_checkpoint(read_file(file), file).weights.at("fc.weight").bytes !=
      HostState(engine.layout(), copy.get()).weights().at("fc.weight").bytes) {
    state.SkipWithError("the checkpoint does not hold the weights");
  }
  std::filesystem::remove_all(path);
}

BENCHMARK(save_resnet50)
    ->UseManualTime()
    ->Iterations(1)
    ->Unit(benchmark::kMillisecond)
    ->Repetitions(9)
    ->DisplayAggregatesOnly();

}  // namespace
}  // namespace convoy

BENCHMARK_MAIN();
