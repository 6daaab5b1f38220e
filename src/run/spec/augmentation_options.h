// The options that say how training images are varied.
#pragma once

#include "data/augment/augmentation.h"
#include "run/spec/option.h"

namespace convoy {

enum class AugmentPreset : std::uint8_t { none, crop_flip, imagenet };

// clang-format off

// Those that act on one image.
struct ImageAugmentationOptions final : OptionGroup {
  using OptionGroup::OptionGroup;
  Option<AugmentPreset> augment{this, "--augment NAME", "none",
      syntax::named<AugmentPreset>(std::array{"none", "crop-flip", "imagenet"}),
      "none, crop-flip (pad by 4, crop, mirror), or imagenet (random resized crop, mirror); the "
      "next options add parts, or change them"};
  Option<std::vector<double>> crop_scale{this, "--crop-scale X,Y", "",
      syntax::numbers(kPositiveUpToOne),
      "crop this part of the area, at least and at most, and resize it (imagenet has 0.08,1)",
      {.alias = "scale"}};
  Option<double> hflip{this, "--hflip P", "", syntax::number(kUpToOne),
      "the chance of swapping left and right (crop-flip and imagenet have 0.5)"};
  Option<double> vflip{this, "--vflip P", "0", syntax::number(kUpToOne),
      "the chance of swapping top and bottom"};
  Flag rotate90{this, "--rotate90", "false", syntax::flag(), "turn by 0 to 3 quarters"};
  Option<double> rotate{this, "--rotate DEGREES", "0", syntax::number({.highest = 180}),
      "rotate by up to this much either way"};
  Option<double> color_jitter{this, "--color-jitter X", "0", syntax::number({.highest = 10}),
      "vary brightness, contrast and saturation by up to this part; 0.4 is usual"};
  Option<std::vector<double>> rand_augment{this, "--rand-augment N,M", "",
      syntax::numbers({.highest = 30}),
      "N random effects of magnitude M out of 30, as RandAugment; 2,9 is usual"};
  Flag trivial_augment{this, "--trivial-augment", "false", syntax::flag(),
      "one random effect for each image, as TrivialAugmentWide"};

  bool is_for_imagenet() const { return *augment == AugmentPreset::imagenet; }
  Augmentation parts() const;
};

struct AugmentationOptions final : OptionGroup {
  explicit AugmentationOptions(OptionGroup* parent) : OptionGroup(parent, "Augmentation") {}
  ImageAugmentationOptions image{this};
  Option<double> random_erasing{this, "--random-erasing P", "0", syntax::number(kUpToOne),
      "the chance that an image has a box erased", {.alias = "reprob"}};
  Option<double> mixup{this, "--mixup ALPHA", "0", syntax::number({.highest = 1000}),
      "blend pairs of images and labels; 0.2 is usual"};
  Option<double> cutmix{this, "--cutmix ALPHA", "0", syntax::number({.highest = 1000}),
      "paste a box from another image; 1 is usual"};

  Augmentation parts() const;
};

// clang-format on

}  // namespace convoy
