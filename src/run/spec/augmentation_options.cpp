#include "run/spec/augmentation_options.h"

#include <cmath>

#include "base/error.h"

namespace convoy {

Augmentation ImageAugmentationOptions::parts() const {
  Augmentation parts{.vflip = *vflip,
                     .quarter_turns = *rotate90,
                     .rotation = *rotate,
                     .jitter = *color_jitter,
                     .trivial = *trivial_augment,
                     .shifts = *augment == AugmentPreset::crop_flip,
                     .hflip = hflip.value_or(*augment == AugmentPreset::none ? 0 : 0.5)};
  if (const std::vector<double> scale = crop_scale.value_or({}); !scale.empty()) {
    if (scale.size() != 2 || scale[0] > scale[1]) {
      throw InputError("--crop-scale takes the least and the greatest part, such as 0.7,1");
    }
    parts.crop = {scale[0], scale[1]};
  } else if (is_for_imagenet()) {
    parts.crop.emplace();
  }
  if (const std::vector<double> both = rand_augment.value_or({}); !both.empty()) {
    if (both.size() != 2 || both[0] != std::floor(both[0]) || both[1] != std::floor(both[1])) {
      throw InputError(
          "--rand-augment takes two whole numbers, the effects and their magnitude, such as 2,9");
    }
    parts.rand_effects = static_cast<int>(both[0]);
    parts.rand_strength = static_cast<int>(both[1]);
  }
  return parts;
}

Augmentation AugmentationOptions::parts() const {
  Augmentation parts = image.parts();
  parts.erasing = *random_erasing;
  parts.mixup = *mixup;
  parts.cutmix = *cutmix;
  return parts;
}

}  // namespace convoy
