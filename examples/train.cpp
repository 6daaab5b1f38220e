// Trains a model and scores its weights through the library: example_train [DATA [RUN]]
#include <iostream>

#include "run/api/api.h"

struct Printer : convoy::Observer {
  void on_eval(const convoy::EvalRecord& record) override {
    std::cout << "epoch " << record.epoch << ": " << record.scores["top1"] << "%\n";
  }
};

int main(int argc, char** argv) try {
  Printer printer;
  const convoy::Session session(printer);
  convoy::TrainSpec spec;
  spec.data = argc > 1 ? argv[1] : "data/fashion-mnist";
  spec.out = argc > 2 ? argv[2] : "runs/example";
  spec.model.name = "simple-cnn";
  spec.epochs = 2;
  spec.batch_size = 32;
  spec.optimizer.name = convoy::OptimizerName::adam;
  convoy::EvalSpec scoring;
  scoring.input.data = spec.data;
  scoring.model.weights = {convoy::train(session, spec).weights.string()};
  std::cout << "balanced: " << convoy::evaluate(session, scoring).scores["balanced"] << "%\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << "failed: " << error.what() << '\n';
  return 1;
}
