#include "compiler/plan/programs.h"

#include "compiler/plan/backward.h"
#include "compiler/plan/buckets.h"
#include "compiler/plan/lanes.h"
#include "compiler/plan/update.h"

namespace convoy {
namespace {

bool has_filter_copy(const StateLayout& state) { return state.filters.type != state.weights.type; }

// The state as evaluation sees it: where there are moving averages, they stand for the weights.
StateLayout evaluated_state(StateLayout state, Program& program) {
  if (!state.average) {
    return state;
  }
  state.weights = state.average;
  state.running = state.average_running;
  const Tensor filters = state.average.slice(0, state.filter_elements());
  if (has_filter_copy(state)) {
    state.filters = program.add_tensor(state.filters.type, filters.shape);
    program.add("filters", Convert{filters, state.filters});
  } else {
    state.filters = filters;
  }
  return state;
}

}  // namespace

Program training_program(const Network& network, const StepConfig& config,
                         const StateLayout& state) {
  Program program;
  if (!config.trains) {
    return program;
  }
  for (int index = 0; index < config.micro_batches; ++index) {
    const Pass pass{config, state, MicroBatch::of(config, index), program};
    const std::size_t begin = program.instructions.size();
    const ForwardTrace trace = lower_forward(network, pass, Mode::training);
    const Tensor dlogits = program.add_tensor(trace.logits.type, trace.logits.shape);
    const Tensor labels =
        state.batch.labels.samples(pass.micro.first, pass.micro.count + (config.mixes ? 1 : 0));
    program.add("loss", CrossEntropy{trace.logits, labels, state.step, network.classes(),
                                     config.global_batch, state.loss, dlogits, state.batch.terms,
                                     state.class_weights, config.label_smoothing});
    program.phase = "backward";
    lower_backward(trace, dlogits, pass);
    insert_buckets(pass, begin);
  }
  lower_update(config, state, program);
  assign_lanes(program);
  return program;
}

Program evaluation_program(const Network& network, const StepConfig& config,
                           const StateLayout& state) {
  Program program;
  const StateLayout evaluated = evaluated_state(state, program);
  for (int index = 0; index < config.micro_batches; ++index) {
    const MicroBatch micro = MicroBatch::of(config, index);
    const ForwardTrace trace =
        lower_forward(network, {config, evaluated, micro, program}, Mode::evaluation);
    const auto own = [&](const Tensor& tensor) { return tensor.samples(micro.first, micro.count); };
    program.add("score",
                Score{trace.logits, own(state.batch.labels), network.classes(), state.totals});
    if (state.logits) {
      program.add("outputs", Scale{trace.logits, {}, own(state.logits)});
    }
    if (state.features) {
      program.add("outputs", Scale{trace.features, {}, own(state.features)});
    }
  }
  return program;
}

Program refresh_program(const StateLayout& state) {
  Program program;
  if (has_filter_copy(state)) {
    program.add("filters", Convert{state.weights.slice(0, state.filter_elements()), state.filters});
  }
  return program;
}

}  // namespace convoy
