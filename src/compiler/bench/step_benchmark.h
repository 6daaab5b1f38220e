// The trainer's own steps on random data, timed.
#pragma once

#include <vector>

#include "compiler/runtime/engine.h"

namespace convoy {

class StepBenchmark {
 public:
  // Like the Trainer's, this constructor communicates with nobody.
  StepBenchmark(Backend& backend, const Graph& network, StepPlan step);

  // Loads the weights and takes the first, slow steps.
  void warm_up();
  // The seconds that each step took. Throws if the last one's loss is not finite.
  std::vector<double> time_steps(int steps);
  // The median seconds of each of program()'s instructions, run one at a time.
  std::vector<double> time_instructions(int repeats);

  Engine& engine() { return engine_; }

 private:
  Backend& backend_;
  Graph network_;
  Engine engine_;
};

}  // namespace convoy
