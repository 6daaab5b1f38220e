// What `eval` and `predict` share: the weights that --weights names, and how to run them.
#pragma once

#include "compiler/runtime/engine.h"
#include "run/setup/device.h"
#include "run/spec/inference_specs.h"
#include "run/weights/weights_file.h"

namespace convoy {

struct TrainedModel {
  // `stored` is the data's image; it has no height if there is no one size.
  TrainedModel(WeightsFile file, const TrainedModelOptions& options, const Shape& stored);

  // A started engine, for so many `steps`. All ranks call it together.
  std::unique_ptr<Engine> load(World& world, const Device& device, int batch, std::int64_t steps,
                               int slots) const;
  // Those that it may have been made from.
  std::vector<Path> files(const TrainedModelOptions& options) const;
  // For people: the model and the preprocessing.
  std::string describe() const;

  WeightsFile weights;  // its card as the options leave it
  Graph network;
  std::vector<std::string> classes;  // 0, 1 and so on where they have no names
};

}  // namespace convoy
