#include "run/train/step_choice.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "compiler/runtime/budget.h"

namespace convoy {
namespace {

// That the run trains on, beside the network's.
std::vector<Shape> other_images(const TrainConfig& config) {
  std::vector<Shape> images;
  for (const SizeChange& change : config.sizes) {
    const Shape image = config.transforms.training.at(change.size).image;
    if (image != config.transforms.training.image && std::ranges::count(images, image) == 0) {
      images.push_back(image);
    }
  }
  return images;
}

StepConfig with_resident_data(StepConfig config, const Dataset& data, const Graph& network,
                              Backend& backend) {
  const std::int64_t samples =
      data.train().size() + (data.val() != nullptr ? data.val()->size() : 0);
  if (!backend.traits().keeps_datasets || samples > std::numeric_limits<int>::max()) {
    return config;
  }
  StepConfig resident = adapted(config, backend.traits());
  resident.resident_samples = static_cast<int>(samples);
  return bytes_needed(backend, network, resident) <= backend.free_bytes() ? resident : config;
}

}  // namespace

Graph network_for(const TrainConfig& config, const Dataset& data) {
  return build_network(config.model, config.transforms.training.image,
                       static_cast<int>(data.classes().size()));
}

ModelCard card_for(const TrainConfig& config, const Dataset& data) {
  const char* without_fold = data.header().folds > 0 ? "all" : "";
  return {config.model,
          data.classes(),
          config.transforms.evaluation,
          config.normalisation,
          data.header().pixels,
          config.step.objective,
          config.fold ? std::to_string(*config.fold) : without_fold,
          data.folds_checksum()};
}

// All sizes run the same weights, which only a network that pools its whole map allows.
void require_every_size(const TrainConfig& config, const Dataset& data) {
  const auto require = [&](const Shape& image, const char* option) {
    const Graph network = network_for(config, data);
    if (!std::ranges::equal(parameters_of(network),
                            parameters_of(build_network(config.model, image, network.classes())),
                            {}, &Parameter::shape, &Parameter::shape)) {
      throw InputError(
          "{} has a linear layer over a whole map, and so takes one image size; leave out {}, or "
          "choose a model that ends in a global pool",
          network.name(), option);
    }
  };
  for (const Shape& image : other_images(config)) {
    require(image, "--size-schedule");
  }
  if (const auto& [training, evaluation] = config.transforms; evaluation.image != training.image) {
    require(evaluation.image, "--eval-size");
  }
}

StepPlan step_for(const TrainConfig& config, StepConfig step, const Dataset& data,
                  Backend& backend) {
  const Graph network = network_for(config, data);
  const auto& [training, evaluation] = config.transforms;
  step.pixels = training.output();
  step.other_images = other_images(config);
  if (evaluation.image != training.image) {
    step.evaluation_image = evaluation.image;
  }
  const bool passes =
      training.passes(data.train()) && (data.val() == nullptr || evaluation.passes(*data.val()));
  if (passes && !config.stream_data && !config.sampling.balance && !config.sampling.blocks &&
      !step.evaluation_image && step.other_images.empty()) {
    step = with_resident_data(step, data, network, backend);
  }
  return {backend, network, step};
}

}  // namespace convoy
