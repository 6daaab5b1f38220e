#include <nlohmann/json.hpp>

#include "cli/device.h"
#include "cli/launch_options.h"
#include "cli/step_options.h"
#include "cli/synthetic_step.h"
#include "comm/agreement.h"
#include "plan/cost.h"
#include "train/step_benchmark.h"

namespace convoy {
namespace {

struct StepRequest {
  StepConfig config;
  int steps = 0;
  bool json = false;
  bool profile = false;
};

nlohmann::json profile_rows(const Executor& executor, const std::vector<double>& seconds) {
  nlohmann::json rows = nlohmann::json::array();
  for (std::size_t i = 0; i < seconds.size(); ++i) {
    const Instruction& instruction = executor.program().instructions[i];
    const Cost cost = cost_of(instruction.op);
    rows.push_back({{"op", name_of(instruction.op)},
                    {"label", instruction.label},
                    {"ms", 1e3 * seconds[i]},
                    {"gflop_per_s", cost.flops / seconds[i] / 1e9},
                    {"gb_per_s", static_cast<double>(cost.bytes) / seconds[i] / 1e9},
                    {"implementation", executor.kernel(i).implementation}});
  }
  return rows;
}

void print_text(const nlohmann::json& result) {
  const auto text = [](const nlohmann::json& value) { return value.get<std::string>(); };
  const auto number = [](const nlohmann::json& value) { return value.get<double>(); };
  for (const nlohmann::json& row : result.value("profile", nlohmann::json::array())) {
    const double flops = number(row["gflop_per_s"]);
    fmt::print("{:<13} {:<24} {:9.3f} ms {:8.1f} {:<7}  {}\n", text(row["op"]), text(row["label"]),
               number(row["ms"]), flops > 0 ? flops : number(row["gb_per_s"]),
               flops > 0 ? "GFLOP/s" : "GB/s", text(row["implementation"]));
  }
  fmt::print(
      "{}, batch {} x {} rank(s), {}, {}: {:.1f} images/s; {:.2f} ms a step (quartiles {:.2f} and "
      "{:.2f})\n",
      text(result["model"]), number(result["batch_size"]), number(result["ranks"]),
      text(result["precision"]), text(result["device"]), number(result["images_per_s"]),
      number(result["step_ms"]), number(result["step_ms_p25"]), number(result["step_ms_p75"]));
}

nlohmann::json measure(StepBenchmark& benchmark, const StepRequest& request) {
  benchmark.warm_up();
  const std::vector<double> seconds = benchmark.time_steps(request.steps);
  const double median = quantile(seconds, 0.5);
  nlohmann::json result = {{"images_per_s", request.config.global_batch / median},
                           {"step_ms", 1e3 * median},
                           {"step_ms_p25", 1e3 * quantile(seconds, 0.25)},
                           {"step_ms_p75", 1e3 * quantile(seconds, 0.75)},
                           {"batch_size", request.config.batch},
                           {"ranks", request.config.ranks},
                           {"precision", name_of(request.config.precision)},
                           {"memory_bytes", benchmark.engine().device_bytes()}};
  if (request.profile) {
    result["profile"] =
        profile_rows(benchmark.engine().training(), benchmark.time_instructions(request.steps));
  }
  return result;
}

void bench_step(Job& job, Options& options) {
  World& world = job.world;
  StepRequest request;
  std::unique_ptr<Network> network;
  together(world, [&] {
    network = std::make_unique<Network>(read_synthetic_network(options));
    request = {read_synthetic_config(options, world.size()),
               static_cast<int>(options.integer("steps", 1, 1'000'000)), options.flag("json"),
               options.flag("profile")};
  });
  const Device device = open_device(job, options);
  device.configure(request.config);
  request.config.scaling.initial = 1024;  // no step may overflow: a skipped one is faster
  std::unique_ptr<StepBenchmark> benchmark;
  together(world, [&] {
    benchmark = std::make_unique<StepBenchmark>(*device.backend, *network, request.config);
  });

  nlohmann::json result;
  or_abort(world, [&] { result = measure(*benchmark, request); });
  result["model"] = network->name();
  result["device"] = device.backend->traits().description;
  if (world.is_root() && request.json) {
    fmt::print("{}\n", result.dump());
  } else if (world.is_root()) {
    print_text(result);
  }
}

}  // namespace

Command bench_step_command() {
  using enum ValueKind;
  return {
      {.name = "bench step",
       .summary = "Time the trainer's own steps on random data",
       .example =
           "convoy bench step --model resnet18-cifar --batch-size 128 --image-size 32 --classes 10",
       .groups = {synthetic_step_options(),
                  step_options(),
                  device_options(),
                  launch_options(),
                  {"Measurement",
                   {{"steps", number, "N", "steps to time, after warming up", "20"},
                    {"profile", flag, "", "also time each operation"},
                    {"json", flag, "", "print JSON"}}}}},
      bench_step};
}

}  // namespace convoy
