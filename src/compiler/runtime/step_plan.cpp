#include "compiler/runtime/step_plan.h"

#include "compiler/plan/programs.h"
#include "compiler/runtime/budget.h"

namespace convoy {

StepPlan::StepPlan(Backend& backend, const Network& network, const StepConfig& wanted)
    : config(adapted(wanted, backend.traits())),
      classes(network.classes()),
      layout(network, config) {
  require_fit(backend, network, config);
  training = training_program(network, config, layout);
  evaluation = evaluation_program(network, config, layout);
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
