#include "run/setup/trained_model.h"

#include <fmt/ranges.h>

#include "base/agreement.h"
#include "base/text.h"
#include "datasets/tables/class_names.h"
#include "run/setup/pixel_match.h"
#include "run/train/run_folder.h"

namespace convoy {
namespace {

Transform transform_for(const TrainedModelOptions& options, const ModelCard& card,
                        const Shape& stored) {
  const ImageSize size = options.image_size.value_or({});
  Transform transform = card.transform;
  Shape& image = transform.image;
  const bool own_size = size.height == 0 || size == ImageSize::of(stored);
  if (card.assumed && stored.h > 0 && own_size) {
    transform = {{1, stored.h, stored.w, card.knows_channels ? image.c : stored.c}};
  } else if (size.height > 0) {
    const int side = ImageSize::of(image).shorter();
    const bool crops = transform.fit == ResizeMode::crop;
    transform.short_side = crops ? size.shorter() * std::max(transform.short_side, side) / side : 0;
    image.h = size.height;
    image.w = size.width;
  }
  const int shorter = ImageSize::of(image).shorter();
  if (options.fit.given()) {
    transform.fit = *options.fit;
    transform.short_side =
        transform.fit == ResizeMode::crop ? std::max(transform.short_side, shorter) : 0;
  }
  require_crop_for(options.eval_resize, transform.fit);
  if (transform.fit == ResizeMode::crop && options.eval_resize.given()) {
    transform.short_side = *options.eval_resize;
    require_room_to_crop(transform.short_side, shorter);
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
                    .trains = false};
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
      card.transform.fit == ResizeMode::pad ? ", padded"
      : card.transform.short_side == 0
          ? ""
          : fmt::format(" from a short side of {} ({})", card.transform.short_side,
                        interpolation_names()[static_cast<int>(card.transform.interpolation)]);
  std::string text =
      fmt::format("model  {}, {} {}, on {}{}, mean {:.3g}, std {:.3g}", printable(network.name()),
                  network.classes(), outputs_of(card.objective.value_or(Objective()).task),
                  describe_map(card.transform.image), resizing,
                  fmt::join(card.normalisation.mean, " "), fmt::join(card.normalisation.std, " "));
  text += "\n       weights " + printable(weights.path.string()) +
          (weights.step.empty() ? "" : ", of step " + printable(weights.step));
  if (weights.path.filename() == kLastWeights &&
      path_exists(weights.path.parent_path() / kBestWeights)) {
    text += fmt::format(": the run's last; its best are in {}", kBestWeights);
  }
  for (const std::string& note : weights.notes) {
    text += "\n       " + note;
  }
  return text;
}

}  // namespace convoy
