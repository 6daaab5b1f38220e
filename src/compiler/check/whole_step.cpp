#include "compiler/check/whole_step.h"

#include <fmt/format.h>

#include "compiler/check/blocks.h"
#include "compiler/model/zoo.h"
#include "compiler/runtime/synthetic.h"

namespace convoy {
namespace {

constexpr double kRates[] = {0.05, 0, 0.01, 0.02};

// The weights after each step.
std::vector<std::vector<std::byte>> train_briefly(Backend& backend, const StepConfig& config) {
  const Graph network = build_model("resnet20", {1, 8, 8, 3}, 10);
  StepPlan step(backend, network, config);
  backend.choose(step.operations(), 0);
  Engine engine(backend, std::move(step), 1);
  start_synthetic(engine, network, 0);
  std::vector<std::vector<std::byte>> weights;
  if (config.capture && !engine.training().is_captured()) {
    return weights;
  }
  for (const double lr : kRates) {
    fill_at_random(engine.batches()[0], network.classes(), weights.size());
    engine.train(0, lr);
    engine.collect(0);
    weights.push_back(engine.state().read_bytes(engine.layout().weights));
  }
  return weights;
}

}  // namespace

std::optional<std::string> check_all_reduce(Backend& backend, int rank, int ranks) {
  constexpr int kCount = 1 << 20;
  const auto term = [](int from, int i) { return static_cast<float>((i + from) % 251); };
  std::vector<float> values(kCount);
  for (int i = 0; i < kCount; ++i) {
    values[i] = term(rank, i);
  }
  const Tensor tensor{kStateBuffer, 0, DType::f32, {.c = kCount}};
  run_on_blocks(backend, backend.prepare(AllReduce{tensor}), Lane::communication,
                {std::as_writable_bytes(std::span(values))});
  for (int i = 0; i < kCount; i += 97) {
    float expected = 0;
    for (int from = 0; from < ranks; ++from) {
      expected += term(from, i);
    }
    if (values[i] != expected) {
      return fmt::format("element {} of the sum is {} instead of {}", i, values[i], expected);
    }
  }
  return std::nullopt;
}

std::optional<std::string> check_replay(Backend& backend, Precision precision, int ranks) {
  StepConfig config{.batch = 4,
                    .global_batch = 4 * ranks,
                    .ranks = ranks,
                    .precision = precision,
                    .optimizer = {.momentum = 0.9},
                    .scaling = {.dynamic = precision == Precision::fp16, .initial = 64}};
  const auto replayed = train_briefly(backend, config);
  if (replayed.empty()) {
    return "the step is not replayed as a graph; a warning above says why";
  }
  config.capture = false;
  const auto eager = train_briefly(backend, config);
  for (std::size_t step = 0; step < eager.size(); ++step) {
    if (replayed[step] != eager[step]) {
      return fmt::format("the weights differ after step {}", step + 1);
    }
    if (step > 0 && (eager[step] == eager[step - 1]) != (kRates[step] == 0)) {
      return fmt::format("step {} did not follow its learning rate of {}", step + 1, kRates[step]);
    }
  }
  return std::nullopt;
}

}  // namespace convoy
