#include "runtime/budget.h"

#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "plan/arena.h"
#include "plan/programs.h"

namespace convoy {

StepConfig adapted(StepConfig config, const Traits& traits) {
  config.image_channel_multiple = traits.image_channel_multiple;
  config.fuse_statistics = traits.fuses_statistics && is_16_bit(compute_type(config.precision));
  config.capture = config.capture && traits.captures;
  return config;
}

// Evaluation keeps no activations, so training decides the arena's size.
std::size_t bytes_needed(Backend& backend, const Network& network, const StepConfig& config) {
  const StateLayout state(network, config);
  Program program = training_program(network, config, state);
  for (Instruction& instruction : program.instructions) {
    instruction.scratch = program.add_buffer(backend.scratch_bound(instruction.op));
  }
  place_buffers(program);
  return program.arena_bytes + state.bytes() + state.batch.sent.bytes();
}

void require_fit(Backend& backend, const Network& network, const StepConfig& config) {
  const std::size_t available = backend.free_bytes();
  const std::size_t needed = bytes_needed(backend, network, config);
  if (needed <= available) {
    return;
  }
  // A batch of one is never tried: batch norm may refuse it.
  int fits = 1;
  int too_large = config.batch;
  while (too_large - fits > 1) {
    StepConfig trial = config;
    trial.batch = std::midpoint(fits, too_large);
    (bytes_needed(backend, network, trial) <= available ? fits : too_large) = trial.batch;
  }
  throw InputError("a batch of {} needs {} of memory for each rank, and {} is free; {}",
                   config.batch, human_bytes(needed), human_bytes(available),
                   fits > 1 ? fmt::format("the largest that fits is --batch-size {}", fits)
                            : "no batch fits, so choose a smaller model or smaller images");
}

}  // namespace convoy
