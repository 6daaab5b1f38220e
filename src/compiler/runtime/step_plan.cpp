#include "compiler/runtime/step_plan.h"

#include "compiler/lower/programs.h"
#include "compiler/runtime/budget.h"

namespace convoy {

StepPlan::StepPlan(Backend& backend, const Graph& network, const StepConfig& wanted)
    : network(network), config(adapted(wanted, backend.traits())), layout(network, config) {
  require_fit(backend, network, config);
  training = training_program(network, config, layout);
  evaluation = evaluation_program(network, config, layout);
}

// Plain blocks take more memory, which a dataset on the device may have to give up.
StepPlan StepPlan::without(Backend& backend, const std::set<std::string>& rewrites) const {
  StepConfig plainer = config;
  plainer.barred_rewrites.insert(rewrites.begin(), rewrites.end());
  if (bytes_needed(backend, network, plainer) > backend.free_bytes()) {
    plainer.resident_samples = 0;
  }
  return {backend, network, plainer};
}

std::vector<Op> StepPlan::operations() const {
  std::vector<Op> all;
  for (const Program* program : {&training, &evaluation}) {
    for (const Instruction& instruction : program->instructions) {
      all.push_back(instruction.op);
    }
  }
  return all;
}

}  // namespace convoy
