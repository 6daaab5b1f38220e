#include "compiler/runtime/budget.h"

#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "compiler/lower/programs.h"
#include "compiler/plan/arena.h"

namespace convoy {

StepConfig adapted(StepConfig config, const Traits& traits) {
  config.image_channel_multiple = traits.image_channel_multiple;
  const bool gains =
      is_16_bit(compute_type(config.precision)) ? traits.fuses_in_16_bits : traits.fuses_in_32_bits;
  config.fuse_statistics =
      config.fusion == Fusion::automatic ? gains : config.fusion == Fusion::all;
  config.prologues = traits.has_prologues && config.fusion != Fusion::none;
  config.wide_wgrad = traits.has_wide_wgrad;
  const bool takes_all = config.fusion == Fusion::all;
  config.folding = takes_all                                                     ? Folding::all
                   : traits.folds_in_bf16 && config.precision == Precision::bf16 ? Folding::gainful
                                                                                 : Folding::none;
  config.mask_multiple = traits.mask_multiple;
  config.packs_stem = takes_all || (traits.image_channel_multiple > Patches::kPixelChannels &&
                                    is_16_bit(compute_type(config.precision)));
  config.capture = config.capture && traits.captures;
  return config;
}

std::size_t bytes_needed(Backend& backend, const Graph& network, const StepConfig& config) {
  const StateLayout state(network, config);
  std::size_t arena = 0;
  const auto make_room_for = [&](Program program) {
    for (Instruction& instruction : program.instructions) {
      instruction.scratch = program.add_buffer(backend.scratch_bound(instruction.op));
    }
    place_buffers(program);
    arena = std::max(arena, program.arena_bytes);
  };
  for (const Graph& sized : at_each_size(network, config)) {
    make_room_for(training_program(sized, config, state));
  }
  make_room_for(evaluation_program(network, config, state));
  return arena + state.bytes() + state.batch.sent.bytes();
}

void require_fit(Backend& backend, const Graph& network, const StepConfig& config) {
  const std::size_t available = backend.free_bytes();
  const std::size_t needed = bytes_needed(backend, network, config);
  if (needed <= available) {
    return;
  }
  // Micro-batches of one are never tried: batch norm may refuse them.
  const int too_small = 2 * config.micro_batches - 1;
  int fits = too_small;
  int too_large = config.batch;
  while (too_large - fits > 1) {
    StepConfig trial = config;
    trial.batch = std::midpoint(fits, too_large);
    (bytes_needed(backend, network, trial) <= available ? fits : too_large) = trial.batch;
  }
  throw InputError("a batch of {} needs {} of memory for each rank, and {} is free; {}",
                   config.batch, human_bytes(needed), human_bytes(available),
                   fits > too_small
                       ? fmt::format("the largest that fits is --batch-size {}{}", fits,
                                     config.trains ? ", or see --accumulate and --recompute" : "")
                       : "no batch fits, so choose a smaller model or smaller images");
}

}  // namespace convoy
