#include "data/augment/crop.h"

#include <algorithm>
#include <cmath>

namespace convoy {

Box draw_crop(const Augmentation& augmentation, const Showing& showing, const Shape& stored,
              double aspect) {
  constexpr double kWidest = 4.0 / 3;
  const auto nearest = [](double value) { return static_cast<int>(std::nearbyint(value)); };
  const auto [least, most] = augmentation.crop.value_or(CropScale());
  Draws draws = showing.draws(kernels::Purpose::augment);
  draws.counter += augmentation.shifts ? 3 : 1;  // past those of pick_for()
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = std::lerp(least, most, draws.uniform()) * stored.h * stored.w;
    const double own = aspect * std::pow(kWidest, 2 * draws.uniform() - 1);
    const int height = nearest(std::sqrt(area / own));
    const int width = nearest(std::sqrt(area * own));
    if (height > 0 && height <= stored.h && width > 0 && width <= stored.w) {
      return {draws.below(stored.h - height + 1), draws.below(stored.w - width + 1), height, width};
    }
  }
  // The largest centred box whose shape is allowed.
  const int height = std::clamp(nearest(stored.w * kWidest / aspect), 1, stored.h);
  const int width = std::clamp(nearest(stored.h * kWidest * aspect), 1, stored.w);
  return {(stored.h - height) / 2, (stored.w - width) / 2, height, width};
}

}  // namespace convoy
