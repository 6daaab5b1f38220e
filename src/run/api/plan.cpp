#include "run/api/plan.h"

#include "compiler/backend/cpu/cpu_backend.h"
#include "compiler/backend/cuda/cuda_backend.h"
#include "compiler/lower/programs.h"
#include "compiler/plan/arena.h"
#include "compiler/plan/buckets.h"
#include "compiler/plan/printer.h"
#include "compiler/plan/verify.h"
#include "compiler/runtime/budget.h"
#include "run/setup/synthetic_step.h"

namespace convoy {

PlanResult plan(const PlanSpec& spec) {
  const Graph network = synthetic_network(spec.synthetic);
  StepConfig config = synthetic_config(spec.synthetic, *spec.ranks);
  config.precision = *spec.precision;
  config.scaling.dynamic = config.precision == Precision::fp16;
  config.fusion = *spec.fast_paths.fusion;
  config =
      adapted(config, *spec.device == DeviceKind::cpu ? cpu_traits("") : cuda_traits("", false));

  const StateLayout state(network, config);
  Program program = training_program(network, config, state);
  place_buffers(program);
  verify(program);
  PlanResult result{print_program(program), state.bytes(), count_parameters(network)};
  for (const Bucket& bucket : make_buckets(state, config)) {
    result.bucket_bytes.push_back(bucket.count * size_of(state.gradients.type));
  }
  return result;
}

}  // namespace convoy
