#include "run/setup/trained_model.h"

#include <fmt/ranges.h>

#include "base/agreement.h"
#include "base/text.h"
#include "datasets/tables/class_names.h"
#include "run/setup/pixel_match.h"

namespace convoy {
namespace {

Transform transform_for(const TrainedModelOptions& options, const ModelCard& card,
                        const Shape& stored) {
  const int size = options.image_size.value_or(0);
  Transform transform = card.transform;
  Shape& image = transform.image;
  const bool own_size = size == 0 || (size == stored.h && size == stored.w);
  if (card.assumed && stored.h > 0 && own_size) {
    transform = {{1, stored.h, stored.w, card.knows_channels ? image.c : stored.c}};
  } else if (size > 0) {
    const int side = std::max(image.h, image.w);
    transform.short_side = size * std::max(transform.short_side, side) / side;
    image.h = image.w = size;
  }
  transform.short_side = options.eval_resize.value_or(transform.short_side);
  if (transform.short_side > 0) {
    require_room_to_crop(transform.short_side, std::max(image.h, image.w));
  }
  transform.interpolation = options.interpolation.value_or(transform.interpolation);
  if (stored.c != image.c && (stored.c * image.c != 3)) {
    throw InputError(
        "the weights take {} channel(s), and the images have {}; give other images, or fine-tune "
        "on these with --init",
        image.c, stored.c);
  }
  return transform;
}

WeightsFile with_options(WeightsFile file, const TrainedModelOptions& options,
                         const Shape& stored) {
  ModelCard& card = file.card;
  if (!card.unfollowed.empty() && !options.eval_resize.given()) {
    throw InputError(
        "the config of {} has {}, so Convoy would show the model other pixels than its authors "
        "do; give --eval-resize to resize the short side and cut out the centre all the same",
        file.path.string(), card.unfollowed);
  }
  card.transform = transform_for(options, card, stored);
  card.pixels = pixels_for(card, options);
  card.transform.take_values_from(card.pixels);
  card.normalisation = options.normalisation.or_else(card.normalisation, card.transform.image.c);
  return file;
}

}  // namespace

TrainedModel::TrainedModel(WeightsFile file, const TrainedModelOptions& options,
                           const Shape& stored)
    : weights(with_options(std::move(file), options, stored)),
      network(weights.network()),
      classes(weights.card.classes) {
  if (options.classes.given()) {
    classes = in_order(read_class_names(Blob(*options.classes), *options.encoding));
    if (std::ssize(classes) != network.classes()) {
      throw InputError(
          "{} has {} name(s), and the model {} outputs; give one name a line, in the outputs' "
          "order",
          options.classes.text(), classes.size(), network.classes());
    }
    require_same_order(classes, weights.card.classes, options.classes.text());
    weights.card.classes = classes;
  }
  while (std::ssize(classes) < network.classes()) {
    classes.push_back(std::to_string(classes.size()));
  }
}

std::unique_ptr<Engine> TrainedModel::load(World& world, const Device& device, int batch,
                                           std::int64_t steps, int slots) const {
  StepConfig config{.batch = batch,
                    .global_batch = batch,
                    .pixels = weights.card.transform.output(),
                    .trains = false,
                    .keeps_outputs = true};
  device.configure(config);
  Backend& backend = *device.backend;
  StepPlan step = settle_step(world, backend, static_cast<double>(steps),
                              [&] { return StepPlan(backend, network, config); });
  std::unique_ptr<Engine> engine;
  std::vector<std::byte> state;
  together(world, [&] {
    engine = std::make_unique<Engine>(backend, std::move(step), slots);
    state = engine->initial_state(weights.tensors);
  });
  or_abort(world, [&] { engine->start(std::move(state), weights.card.normalisation); });
  return engine;
}

std::vector<Path> TrainedModel::files(const TrainedModelOptions& options) const {
  const Path folder = weights.path.parent_path();
  return {weights.path, folder / kConfigFile, folder / kPreprocessorFile,
          options.classes.value_or(""), options.name.value_or("")};
}

std::string TrainedModel::describe() const {
  const ModelCard& card = weights.card;
  const std::string resizing =
      card.transform.short_side == 0
          ? ""
          : fmt::format(" from a short side of {} ({})", card.transform.short_side,
                        interpolation_names()[static_cast<int>(card.transform.interpolation)]);
  std::string text = fmt::format(
      "model  {}, {} classes, on {}{}, mean {:.3g}, std {:.3g}", printable(network.name()),
      network.classes(), describe_map(card.transform.image), resizing,
      fmt::join(card.normalisation.mean, " "), fmt::join(card.normalisation.std, " "));
  for (const std::string& note : weights.notes) {
    text += "\n       " + note;
  }
  return text;
}

}  // namespace convoy
