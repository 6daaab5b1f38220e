#include "run/train/step_choice.h"

#include <limits>

#include "base/error.h"
#include "compiler/runtime/budget.h"

namespace convoy {
namespace {

// Evaluation runs the same weights, so only a network that pools its whole map may see another
// size.
void require_any_size(const TrainConfig& config, const Graph& network) {
  const Graph other =
      build_network(config.model, config.transforms.evaluation.image, network.classes());
  if (count_parameters(other) != count_parameters(network)) {
    throw InputError(
        "{} has a linear layer over a whole map, and so takes one image size; leave out "
        "--eval-size",
        network.name());
  }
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

StepPlan step_for(const TrainConfig& config, StepConfig step, const Dataset& data,
                  Backend& backend) {
  const Graph network = network_for(config, data);
  const auto& [training, evaluation] = config.transforms;
  step.pixels = training.output();
  if (evaluation.image != training.image) {
    require_any_size(config, network);
    step.evaluation_image = evaluation.image;
  }
  const bool passes =
      training.passes(data.train()) && (data.val() == nullptr || evaluation.passes(*data.val()));
  if (passes && !config.stream_data && !config.sampling.balance && !config.sampling.blocks &&
      !step.evaluation_image) {
    step = with_resident_data(step, data, network, backend);
  }
  return {backend, network, step};
}

}  // namespace convoy
