#include "data/augment/retoucher.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "data/augment/warp.h"

namespace convoy {
namespace {

// What the effects come to at kStrongest.
struct Reach {
  double slope;
  double across;  // pixels
  double down;
  double radians;
  double gain;
  double bits;
};

// `strength` is at most kStrongest either side of zero.
double amount_of(Effect effect, int strength, const Reach& reach) {
  const auto part_of = [=](double whole) { return whole * strength / kStrongest; };
  switch (effect) {
    case Effect::shear_x:
    case Effect::shear_y:
      return part_of(reach.slope);
    case Effect::translate_x:
      return std::trunc(part_of(reach.across));
    case Effect::translate_y:
      return std::trunc(part_of(reach.down));
    case Effect::rotate:
      return part_of(reach.radians);
    case Effect::posterize:
      return std::round(std::abs(part_of(reach.bits)));
    case Effect::solarize:
      return 255.0 * (kStrongest - std::abs(strength)) / kStrongest;
    default:
      return part_of(reach.gain);
  }
}

}  // namespace

Image& Retoucher::begin(const Augmentation& augmentation, const Showing& showing,
                        const Shape& shape, DType type) {
  augmentation_ = augmentation;
  showing_ = showing;
  quarters_ = augmentation.quarter_turns ? showing.draws(kernels::Purpose::turn).below(4) : 0;
  const bool swaps = quarters_ % 2 == 1;
  image_.reshape(swaps ? shape.w : shape.h, swaps ? shape.h : shape.w, shape.c, type);
  return image_;
}

void Retoucher::finish(std::uint8_t* output) {
  turn();
  jitter();
  rand_augment();
  trivial_augment();
  std::copy_n(image_.pixels.data(), image_.view().bytes(), output);
}

// The flip, the quarter turns and the rotation are one pass.
void Retoucher::turn() {
  Draws draws = showing_.draws(kernels::Purpose::turn);
  ++draws.counter;  // past the quarter turns
  const bool flips = draws.uniform() < augmentation_.vflip;
  const double degrees = (2 * draws.uniform() - 1) * augmentation_.rotation;
  if (!flips && quarters_ == 0 && degrees == 0) {
    return;
  }
  Shape shape = image_.shape;
  Warp whole = flips ? Warp::upside_down(shape) : Warp();
  for (int quarter = 0; quarter < quarters_; ++quarter) {
    whole = whole.then(Warp::quarter_turn(shape));
    std::swap(shape.h, shape.w);
  }
  next_.reshape(shape.h, shape.w, shape.c, image_.type);
  warp(image_, whole.then(Warp::rotation(shape, degrees * std::numbers::pi / 180)), next_);
  std::swap(image_, next_);
}

// As ColorJitter(x, x, x): in a random order.
void Retoucher::jitter() {
  if (augmentation_.jitter == 0) {
    return;
  }
  Draws draws = showing_.draws(kernels::Purpose::jitter);
  std::array effects = {Effect::brightness, Effect::contrast, Effect::colour};
  for (int i = 0; i < std::ssize(effects); ++i) {
    std::swap(effects[i], effects[i + draws.below(static_cast<int>(effects.size()) - i)]);
    apply(effects[i],
          std::lerp(std::max(-augmentation_.jitter, -1.0), augmentation_.jitter, draws.uniform()));
  }
}

void Retoucher::rand_augment() {
  constexpr double kShift = 150.0 / 331;
  const Shape shape = image_.shape;
  const Reach reach{0.3, kShift * shape.w, kShift * shape.h, std::numbers::pi / 6, 0.9, 4};
  Draws draws = showing_.draws(kernels::Purpose::effects);
  for (int i = 0; i < augmentation_.rand_effects; ++i) {
    const auto effect = static_cast<Effect>(draws.below(kEffects));
    apply(effect, amount_of(effect, (2 * draws.below(2) - 1) * augmentation_.rand_strength, reach));
  }
}

void Retoucher::trivial_augment() {
  if (!augmentation_.trivial) {
    return;
  }
  constexpr Reach kWide{0.99, 32, 32, 0.75 * std::numbers::pi, 0.99, 6};
  Draws draws = showing_.draws(kernels::Purpose::trivial);
  const auto effect = static_cast<Effect>(draws.below(kEffects));
  const int strength = draws.below(kStrongest + 1);
  apply(effect, amount_of(effect, (2 * draws.below(2) - 1) * strength, kWide));
}

void Retoucher::apply(Effect effect, double amount) {
  next_.reshape(image_.shape.h, image_.shape.w, image_.shape.c, image_.type);
  apply_effect(effect, amount, image_, next_);
  std::swap(image_, next_);
}

}  // namespace convoy
