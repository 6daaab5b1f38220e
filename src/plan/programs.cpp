#include "plan/programs.h"

#include "plan/backward.h"
#include "plan/buckets.h"

namespace convoy {
namespace {

bool has_filter_copy(const StateLayout& state) { return state.filters.type != state.weights.type; }

void add_update(Program& program, const StepConfig& config, const StateLayout& state) {
  program.phase = "update";
  if (config.scaling.dynamic) {
    program.add("update", FindOverflow{state.gradients, state.step});
  }
  program.add("update", DecideStep{state.loss, state.stop_votes, state.step, config.scaling,
                                   config.optimizer});

  const auto update = [&](std::int64_t first, std::int64_t count) {
    return Update{.gradients = state.gradients.slice(first, count),
                  .lr = state.batch.lr,
                  .step = state.step,
                  .weights = state.weights.slice(first, count),
                  .first = state.first_moment.slice(first, count),
                  .second = state.second_moment.slice(first, count),
                  .optimizer = config.optimizer};
  };
  const std::int64_t boundary = state.filter_elements();
  Update filters = update(0, boundary);
  if (has_filter_copy(state)) {
    filters.copy = state.filters;
  }
  program.add("filters", filters);
  Update vectors = update(boundary, state.weights.elements() - boundary);
  if (!config.decay_vectors) {
    vectors.optimizer.weight_decay = 0;
  }
  program.add("vectors", vectors);

  if (state.running) {
    program.add("update", CommitStats{state.pending, state.step, state.running});
  }
}

}  // namespace

Program training_program(const Network& network, const StepConfig& config,
                         const StateLayout& state) {
  Program program;
  const ForwardTrace trace = lower_forward(network, config, state, Mode::training, program);
  const Tensor dlogits = program.add_tensor(trace.logits.type, trace.logits.shape);
  program.add("loss", CrossEntropy{trace.logits, state.batch.labels, state.step, network.classes(),
                                   config.global_batch, state.loss, dlogits});
  program.phase = "backward";
  lower_backward(trace, dlogits, state, program);
  const std::optional<std::size_t> last_sum = insert_buckets(program, state, config);
  const std::size_t update = program.instructions.size();
  add_update(program, config, state);
  program.instructions[update].after = last_sum;
  return program;
}

Program evaluation_program(const Network& network, const StepConfig& config,
                           const StateLayout& state) {
  Program program;
  const ForwardTrace trace = lower_forward(network, config, state, Mode::evaluation, program);
  program.add("score", Score{trace.logits, state.batch.labels, network.classes(), state.totals});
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
