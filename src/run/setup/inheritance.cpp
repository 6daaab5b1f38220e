#include "run/setup/inheritance.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "run/setup/resuming.h"

namespace convoy {
namespace {

bool passes_to_a_fork(const TrainSpec& spec, const OptionBase* option, bool has_length) {
  if (option == &spec.global_batch) {
    return !spec.batch_size.given();
  }
  if (option == &spec.model.name || option == &spec.model.init) {
    return false;
  }
  const OnResume rule = option->info().rules.on_resume;
  return option == &spec.data || rule == OnResume::fixed ||
         (rule == OnResume::may_grow && !has_length);
}

}  // namespace

void inherit_from_checkpoint(TrainSpec& spec, const ResumePoint& point) {
  const bool forks = spec.checkpoints.resume_from.given();
  if (point.fork && spec.model.init.given()) {
    throw InputError("--init and --resume-from both say where to start; keep one");
  }
  if (!forks && !spec.data.given()) {
    throw InputError("--data is missing; to go on with {}, repeat its command, or give --config {}",
                     spec.out.text(), (*spec.out / "config.toml").string());
  }
  const Metadata earlier = recorded_settings(point);
  if (forks && !spec.model.name.given()) {
    const bool has_length = spec.epochs.given() || spec.max_steps.given();
    for (OptionBase* option : spec.options()) {
      if (passes_to_a_fork(spec, option, has_length)) {
        option->inherit(earlier.at(option->key()), point.path);
      }
    }
  }
  for (OptionBase* option : spec.options()) {
    if (option->info().rules.on_resume == OnResume::remembered && !point.fork) {
      option->inherit(earlier.at(option->key()), point.path);
    }
  }
  if (spec.model.init.given()) {
    for (OptionBase* option : spec.preprocessing.options()) {
      if (option != &spec.preprocessing.resizing.eval_size) {  // which no weights set
        option->inherit(earlier.at(option->key()), point.path);
      }
    }
  }
}

void inherit_from_weights(TrainSpec& spec, const WeightsFile& weights, const Shape& stored) {
  ResizingOptions& options = spec.preprocessing.resizing;
  const Transform& transform = weights.card.transform;
  const auto inherit = [&](OptionBase& option, auto value) {
    option.inherit(fmt::format("{}", std::move(value)), weights.path);
  };
  // Grey and RGB images are shown as the weights expect. For any others the stem is adapted.
  const bool converts =
      weights.card.knows_channels && is_grey_or_rgb(transform.image.c) && is_grey_or_rgb(stored.c);
  if (converts && transform.image.c != stored.c) {
    inherit(options.channels, transform.image.c);
  }
  // Bands that the weights never saw keep the data's own mean and std.
  if (const int shown = options.channels.value_or(stored.c);
      weights.card.knows_normalisation && (converts || shown == transform.image.c)) {
    const auto& [mean, std] = weights.card.normalisation;
    inherit(spec.preprocessing.normalisation.mean, fmt::join(spread_over(shown, mean), ","));
    inherit(spec.preprocessing.normalisation.std, fmt::join(spread_over(shown, std), ","));
  }
  inherit(options.interpolation, syntax::interpolation().print(transform.interpolation));

  if (transform.fit != ResizeMode::crop) {
    inherit(options.fit, kResizeNames[static_cast<int>(transform.fit)]);
  }
  const bool crops = spec.augmentation.image.is_for_imagenet();
  if (stored.h > 0 && !options.image_size.given() && !crops && !weights.card.captured) {
    return;
  }
  const ImageSize own = ImageSize::of(transform.image);
  inherit(options.image_size, syntax::image_size().print(own));
  const ImageSize evaluated = options.eval_size.value_or(*options.image_size);
  const bool keeps_size = evaluated == ImageSize::of(stored) && !crops;
  if (transform.short_side > 0 && !keeps_size &&
      options.fit.value_or(ResizeMode::crop) == ResizeMode::crop) {
    inherit(options.eval_resize, evaluated.shorter() * transform.short_side / own.shorter());
  }
}

}  // namespace convoy
