#include "compiler/runtime/step_plan.h"

#include "compiler/lower/programs.h"
#include "compiler/runtime/budget.h"

namespace convoy {

StepPlan::StepPlan(Backend& backend, const Graph& network, const StepConfig& wanted)
    : network(network), config(adapted(wanted, backend.traits())), layout(network, config) {
  require_fit(backend, network, config);
  for (const Graph& sized : at_each_size(network, config)) {
    training.push_back(training_program(sized, config, layout));
  }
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
  const auto add = [&](const Program& program) {
    std::ranges::transform(program.instructions, std::back_inserter(all), &Instruction::op);
  };
  std::ranges::for_each(training, add);
  add(evaluation);
  return all;
}

}  // namespace convoy
