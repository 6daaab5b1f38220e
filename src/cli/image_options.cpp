#include "cli/image_options.h"

#include <fmt/ranges.h>

#include <numeric>

#include "base/error.h"

namespace convoy {
namespace {

constexpr int kLargestImageSize = 8192;

std::vector<double> by_channel(Options& options, const char* name, std::vector<double> values,
                               std::vector<double> usual, std::size_t channels) {
  if (usual.size() != channels) {  // between grey and colour
    usual = {std::reduce(usual.begin(), usual.end()) / static_cast<double>(usual.size())};
  }

  values = values.empty() ? usual : values;
  if (values.size() == 1) {
    values.resize(channels, values.front());
  } else if (values.size() != channels) {
    throw InputError("--{} has {} values for images of {} channel(s); give one, or one a channel",
                     name, values.size(), channels);
  }
  options.resolve(name, fmt::format("{}", fmt::join(values, ",")));
  return values;
}

}  // namespace

OptionGroup augmentation_options() {
  using enum ValueKind;
  return {"Augmentation",
          {{"augment", text, "NAME",
            "none, crop-flip (pad by 4, crop, mirror), or imagenet (random resized crop, mirror)",
            "none"},
           {"trivial-augment", flag, "", "one random effect for each image, as TrivialAugmentWide"},
           {"random-erasing", number, "P", "the chance that an image has a box erased", "0"},
           {"mixup", number, "ALPHA", "blend pairs of images and labels; 0.2 is usual", "0"},
           {"cutmix", number, "ALPHA", "paste a box from another image; 1 is usual", "0"}}};
}

OptionGroup preprocessing_options() {
  using enum ValueKind;
  return {"Preprocessing",
          {{"image-size", number, "N",
            "resize and crop to N x N (default: the data's size if all images have one and "
            "--augment is not imagenet, else 224)"},
           {"eval-size", number, "N", "evaluate at N x N instead"},
           {"eval-resize", number, "N",
            "the short side from which evaluation cuts the centre (default: its size, or 8/7 of it "
            "with --augment imagenet)"},
           {"interpolation", text, "NAME", "bilinear or bicubic", "bilinear"},
           {"channels", number, "N",
            "1 turns images grey, and 3 turns them to RGB (default: the data's)"},
           {"mean", numbers, "X,...",
            "on the 0-1 scale, one value or one a channel (default: the data's)"},
           {"std", numbers, "X,...", "likewise"}}};
}

Sampling read_augmentation(const Options& options) {
  constexpr Bounds kAlpha{.highest = 1000};
  return {
      .augmentation = options.choice<Augmentation>("augment", {"none", "crop-flip", "imagenet"}),
      .trivial_augment = options.flag("trivial-augment"),
      .erasing = options.number("random-erasing", {.highest = 1}),
      .mixup = options.number("mixup", kAlpha),
      .cutmix = options.number("cutmix", kAlpha)};
}

Sizing read_sizing(const Options& options) {
  return {options.integer_or("image-size", 1, kLargestImageSize, 0),
          options.integer_or("eval-size", 1, kLargestImageSize, 0),
          options.integer_or("eval-resize", 1, kLargestSide, 0),
          options.integer_or("channels", 1, kMostChannels, 0),
          options.given("interpolation")
              ? options.choice<Interpolation>("interpolation", interpolation_names())
              : Interpolation::bilinear};
}

Normalisation read_normalisation(const Options& options) {
  return {options.numbers("mean", {.highest = 1}),
          options.numbers("std", {.highest = 1, .excludes_lowest = true})};
}

Normalisation resolve_normalisation(Options& options, const Normalisation& usual, int channels) {
  const Normalisation given = read_normalisation(options);
  return {by_channel(options, "mean", given.mean, usual.mean, channels),
          by_channel(options, "std", given.std, usual.std, channels)};
}

}  // namespace convoy
