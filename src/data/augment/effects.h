// The effects that RandAugment (Cubuk et al., 2020) and TrivialAugment (Müller and Hutter, 2021)
// choose from, as torchvision has them.
#pragma once

#include "data/image/image.h"

namespace convoy {

enum class Effect : std::uint8_t {
  identity,
  shear_x,  // these two take a slope
  shear_y,
  translate_x,  // these two pixels
  translate_y,
  rotate,      // radians
  brightness,  // these four a factor, less one
  colour,
  contrast,
  sharpness,
  posterize,  // the bits to drop
  solarize,   // the level from which to invert
  auto_contrast,
  equalize
};

inline constexpr int kEffects = static_cast<int>(Effect::equalize) + 1;
inline constexpr int kStrongest = 30;

// `from` is in u8, or in f32 from 0 to 255, and `to` has the same shape and type. The grey of an
// image that is not RGB is the mean of its bands.
void apply_effect(Effect effect, double amount, const Image& from, Image& to);

}  // namespace convoy
