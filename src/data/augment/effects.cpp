#include "data/augment/effects.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "data/augment/warp.h"
#include "data/image/values.h"

namespace convoy {
namespace {

constexpr int kLevels = 256;
using Histogram = std::array<std::int64_t, kLevels>;
using ToneCurve = std::array<std::uint8_t, kLevels>;

// Moves a value away from another, by `gain` times their difference.
template <class T>
class Enhancer {
 public:
  explicit Enhancer(double gain) : gain_(static_cast<float>(gain)) {}
  float operator()(float value, float other) const {
    return std::clamp(value + gain_ * (value - other), 0.0F, 255.0F);
  }

 private:
  float gain_;
};

template <>
class Enhancer<std::uint8_t> {
 public:
  explicit Enhancer(double gain) {
    for (int difference = -255; difference <= 255; ++difference) {
      steps_[255 + difference] = static_cast<int>(std::floor(gain * difference));
    }
  }
  std::uint8_t operator()(int value, int other) const {
    return static_cast<std::uint8_t>(std::clamp(value + steps_[255 + value - other], 0, 255));
  }

 private:
  std::array<int, 2 * kLevels - 1> steps_;
};

// Of bytes it is an int, rounded down.
template <class T, class Count>
auto grey_of(const T* pixel, Count channels) {
  using Sum = decltype(pixel[0] + pixel[0]);
  return channels == 3
             ? (2989 * pixel[0] + 5870 * pixel[1] + 1140 * pixel[2]) / 10000
             : std::accumulate(pixel, pixel + channels, Sum{}) / static_cast<Sum>(channels);
}

// Calls use(channels), with a constant for RGB.
template <class Use>
void with_channels(const Shape& shape, Use use) {
  if (shape.c == 3) {
    use(std::integral_constant<int, 3>());
  } else {
    use(shape.c);
  }
}

template <class T>
double mean_grey(const Image& image) {
  std::conditional_t<std::is_integral_v<T>, std::int64_t, double> sum = 0;
  const T* pixel = image.view().at<T>(0);
  with_channels(image.shape, [&](auto channels) {
    for (std::int64_t left = image.shape.rows(); left > 0; --left, pixel += channels) {
      sum += grey_of(pixel, channels);
    }
  });
  return static_cast<double>(sum) / static_cast<double>(image.shape.rows());
}

// Away from one level.
template <class T>
void stretch(const Image& from, double gain, double level, T* to) {
  const std::span values(from.view().at<T>(0), from.shape.elements());
  const auto moved = [=](double value) {
    return static_cast<T>(std::clamp(value + gain * (value - level), 0.0, 255.0));
  };
  if constexpr (std::is_integral_v<T>) {
    ToneCurve curve;
    std::ranges::generate(curve, [&, value = 0]() mutable { return moved(value++); });
    std::ranges::transform(values, to, [&](T value) { return curve[value]; });
  } else {
    std::ranges::transform(values, to, moved);
  }
}

template <class T>
void saturate(const Image& from, double gain, T* to) {
  const Enhancer<T> enhance(gain);
  with_channels(from.shape, [&, to](auto channels) mutable {
    const T* pixel = from.view().at<T>(0);
    for (std::int64_t left = from.shape.rows(); left > 0; --left) {
      const auto grey = grey_of(pixel, channels);
      for (int c = 0; c < channels; ++c) {
        *to++ = enhance(*pixel++, grey);
      }
    }
  });
}

// Away from a blur in which the centre counts five times. The border stays as it is.
template <class T>
void sharpen(const Image& from, double gain, T* to) {
  const Enhancer<T> enhance(gain);
  const Shape shape = from.shape;
  const std::ptrdiff_t step = shape.c;
  const std::ptrdiff_t line = step * shape.w;
  const T* all = from.view().at<T>(0);
  std::copy_n(all, shape.elements(), to);
  for (int y = 1; y + 1 < shape.h; ++y) {
    const T* __restrict in = all + y * line;
    T* __restrict out = to + y * line;
    const auto three = [&](std::ptrdiff_t at) { return in[at - step] + in[at] + in[at + step]; };
    for (std::ptrdiff_t i = step; i < line - step; ++i) {
      const auto sum = 4 * in[i] + three(i - line) + three(i) + three(i + line);
      out[i] = static_cast<T>((sum + (std::is_integral_v<T> ? 6 : 0)) / 13);
    }
    for (std::ptrdiff_t i = step; i < line - step; ++i) {
      out[i] = enhance(in[i], out[i]);
    }
  }
}

template <class Map>
ToneCurve curve_of(Map map) {
  ToneCurve curve{};
  for (int level = 0; level < kLevels; ++level) {
    curve[level] = static_cast<std::uint8_t>(std::clamp<std::int64_t>(map(level), 0, kLevels - 1));
  }
  return curve;
}

ToneCurve tone_curve(Effect effect, double amount, const Histogram& counts) {
  if (effect == Effect::posterize) {
    return curve_of(
        [dropped = static_cast<int>(amount)](int level) { return level >> dropped << dropped; });
  }
  if (effect == Effect::solarize) {
    return curve_of([&](int level) { return level >= amount ? 255 - level : level; });
  }
  const auto used = [](std::int64_t count) { return count > 0; };
  const std::int64_t darkest = std::ranges::find_if(counts, used) - counts.begin();
  const std::int64_t lightest =
      counts.rend() - std::find_if(counts.rbegin(), counts.rend(), used) - 1;
  const std::int64_t step = std::reduce(counts.begin(), counts.begin() + lightest) / (kLevels - 1);
  if (effect == Effect::auto_contrast && lightest > darkest) {
    return curve_of([&](int level) { return (level - darkest) * 255 / (lightest - darkest); });
  }
  if (effect == Effect::equalize && step > 0) {
    return curve_of([&, below = step / 2](int level) mutable {
      return std::exchange(below, below + counts[level]) / step;
    });
  }
  return curve_of([](int level) { return level; });
}

void retone(Effect effect, double amount, const Image& from, std::uint8_t* to) {
  const std::int64_t size = from.shape.elements();
  const std::uint8_t* values = from.pixels.data();
  const int channels = from.shape.c;
  const bool counts_levels = effect >= Effect::auto_contrast;
  for (int c = 0; c < channels; ++c) {
    Histogram counts{};
    for (std::int64_t i = c; i < size && counts_levels; i += channels) {
      ++counts[values[i]];
    }
    const ToneCurve curve = tone_curve(effect, amount, counts);
    for (std::int64_t i = c; i < size; i += channels) {
      to[i] = curve[values[i]];
    }
  }
}

// Posterizing and equalizing go by 256 levels whatever the type, as in torchvision.
void retone(Effect effect, double amount, const Image& from, float* to) {
  const ImageView view = from.view();
  if (effect == Effect::posterize || effect == Effect::equalize) {
    const Image bytes = converted(view, {}, DType::u8);
    Image toned = bytes;
    retone(effect, amount, bytes, toned.pixels.data());
    std::ranges::copy(toned.pixels, to);
    return;
  }
  for (int c = 0; c < from.shape.c; ++c) {
    const Image band = pick_bands(view, std::array{c + 1});
    const std::span values(band.view().at<float>(0), band.shape.elements());
    const auto [darkest, lightest] = std::ranges::minmax(values);
    const float threshold = static_cast<float>(amount);
    for (float* out = to + c; const float value : values) {
      *out = effect == Effect::solarize && value >= threshold ? 255 - value
             : effect == Effect::auto_contrast && lightest > darkest
                 ? (value - darkest) * 255 / (lightest - darkest)
                 : value;
      out += from.shape.c;
    }
  }
}

template <class T>
void recolour(Effect effect, double amount, const Image& from, T* to) {
  switch (effect) {
    case Effect::brightness:
      stretch(from, amount, 0, to);
      break;
    case Effect::colour:
      saturate(from, amount, to);
      break;
    case Effect::contrast:
      stretch(from, amount, mean_grey<T>(from), to);
      break;
    case Effect::sharpness:
      sharpen(from, amount, to);
      break;
    default:
      retone(effect, amount, from, to);
  }
}

}  // namespace

void apply_effect(Effect effect, double amount, const Image& from, Image& to) {
  switch (effect) {
    case Effect::identity:
      std::copy_n(from.pixels.begin(), from.view().bytes(), to.pixels.begin());
      break;
    case Effect::shear_x:
      warp(from, {.xy = amount}, to);
      break;
    case Effect::shear_y:
      warp(from, {.yx = amount}, to);
      break;
    case Effect::translate_x:
      warp(from, {.x0 = amount}, to);
      break;
    case Effect::translate_y:
      warp(from, {.y0 = amount}, to);
      break;
    case Effect::rotate:
      warp(from, Warp::rotation(from.shape, amount), to);
      break;
    default:
      from.type == DType::u8 ? recolour(effect, amount, from, to.row(0))
                             : recolour(effect, amount, from, to.row<float>(0));
  }
}

}  // namespace convoy
