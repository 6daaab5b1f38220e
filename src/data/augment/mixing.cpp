#include "data/augment/mixing.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "data/augment/draws.h"

namespace convoy {
namespace {

// The logarithm of a Gamma(shape) variate, after Marsaglia and Tsang (2000). The variate itself
// underflows for the small shapes that mixup uses.
double log_gamma_variate(Draws& draws, double shape) {
  const double d = shape + 2.0 / 3;
  for (;;) {
    const double radius = std::sqrt(-2 * std::log(draws.uniform()));
    const double x = radius * std::cos(2 * std::numbers::pi * draws.uniform());
    const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(draws.uniform()) < x * x / 2 + d - d * v + d * std::log(v)) {
      return std::log(d * v) + std::log(draws.uniform()) / shape;
    }
  }
}

double beta_variate(Draws& draws, double alpha) {
  const double first = log_gamma_variate(draws, alpha);
  return 1 / (1 + std::exp(log_gamma_variate(draws, alpha) - first));
}

}  // namespace

BatchTerms draw_mixing(const Augmentation& augmentation, const Cursor& cursor, int global_batch,
                       const Shape& image) {
  if (!augmentation.mixes()) {
    return {};
  }
  const std::uint64_t batch = cursor.place / global_batch;
  Draws draws{kernels::Random(cursor.seed, kernels::Purpose::mix, cursor.epoch), batch << 16};
  if (augmentation.cutmix == 0 || (augmentation.mixup > 0 && draws.below(2) == 0)) {
    const double share = beta_variate(draws, augmentation.mixup);
    return {.own_pixels = share, .own_label = share};
  }
  const double half = std::sqrt(1 - beta_variate(draws, augmentation.cutmix)) / 2;
  const auto span_of = [&](int extent) {
    const double centre = draws.below(extent);
    const double reach = std::floor(half * extent);
    return std::pair(std::max(centre - reach, 0.0), std::min(centre + reach, 1.0 * extent));
  };
  const auto [top, bottom] = span_of(image.h);
  const auto [left, right] = span_of(image.w);
  return {1, 1 - (bottom - top) * (right - left) / image.h / image.w, top, left, bottom, right};
}

Box draw_erasure(const Cursor& cursor, int position, double probability, const Shape& image) {
  Draws draws = Showing{cursor.seed, cursor.epoch, kernels::sample_at(cursor, position)}.draws(
      kernels::Purpose::erase);
  const int attempts = draws.uniform() < probability ? 10 : 0;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const double area = std::lerp(0.02, 0.33, draws.uniform()) * image.h * image.w;
    const double aspect = 0.3 * std::pow(3.3 / 0.3, draws.uniform());
    const auto height = static_cast<int>(std::lrint(std::sqrt(area * aspect)));
    const auto width = static_cast<int>(std::lrint(std::sqrt(area / aspect)));
    if (height < image.h && width < image.w) {
      return {draws.below(image.h - height + 1), draws.below(image.w - width + 1), height, width};
    }
  }
  return {};
}

}  // namespace convoy
