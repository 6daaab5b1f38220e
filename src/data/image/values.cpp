#include "data/image/values.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace convoy {
namespace {

constexpr double kLargestValue = 1e30;

template <class From, class To>
void convert_row(const From* from, int count, const ValueRange& range, const ValueRange& wanted,
                 To* to) {
  const double scale = wanted.span() / range.span();
  const double shift = wanted.black - range.black * scale;
  const double least = std::min(wanted.black, wanted.white);
  const double most = std::max(wanted.black, wanted.white);
  for (int i = 0; i < count; ++i) {
    // A quotient, unlike a product with the inverse, keeps a tie a tie.
    double value = std::is_same_v<To, std::uint8_t>
                       ? wanted.black + wanted.span() * ((from[i] - range.black) / range.span())
                       : from[i] * scale + shift;
    if (range.clips) {
      value = std::isnan(value) ? wanted.black : std::clamp(value, least, most);
    }
    if constexpr (std::is_integral_v<To>) {
      using Limits = std::numeric_limits<To>;
      to[i] = static_cast<To>(std::lrint(std::clamp<double>(value, Limits::min(), Limits::max())));
    } else {
      to[i] = static_cast<To>(value);
    }
  }
}

}  // namespace

ValueRange natural_range(DType type) {
  return with_pixel_type(type, []<class T>(T) {
    using Limits = std::numeric_limits<T>;
    return std::is_integral_v<T> ? ValueRange{Limits::min(), Limits::max()} : ValueRange{0, 1};
  });
}

const char* pixel_type_name(DType type) {
  return type == DType::u8    ? "uint8"
         : type == DType::u16 ? "uint16"
         : type == DType::i16 ? "int16"
                              : "float32";
}

DType pixel_type_called(const std::string& name) {
  for (const DType type : {DType::u8, DType::u16, DType::i16, DType::f32}) {
    if (name == pixel_type_name(type)) {
      return type;
    }
  }
  throw Damage("its pixels are of an unknown type");
}

void convert_pixels(const ImageView& from, const ValueRange& range, DType type,
                    const ValueRange& wanted, std::uint8_t* to) {
  const int count = from.shape.w * from.shape.c;
  with_pixel_type(from.type, [&]<class From>(From) {
    with_pixel_type(type, [&]<class To>(To) {
      for (int y = 0; y < from.shape.h; ++y) {
        convert_row(from.at<From>(y), count, range, wanted,
                    reinterpret_cast<To*>(to) + from.shape.index(0, y, 0));
      }
    });
  });
}

Image converted(const ImageView& from, const ValueRange& range, DType type,
                const ValueRange& wanted) {
  Image image;
  image.reshape(from.shape.h, from.shape.w, from.shape.c, type);
  convert_pixels(from, range, type, wanted, image.pixels.data());
  return image;
}

ValueSurvey::ValueSurvey(const ImageView& image, const ValueRange& range, double precision) {
  const double steps = 255 / range.span();
  // Rounding goes by a value's own size, unless black was subtracted from it.
  const double slack =
      std::max(precision, image.type == DType::f32 ? 0x1p-22 : 0x1p-40) * std::abs(steps);
  const double offset =
      range.black == 0 ? 0 : std::max(std::abs(range.black), std::abs(range.white));
  with_pixel_type(image.type, [&]<class T>(T) {
    for (int y = 0; y < image.shape.h; ++y) {
      for (const double value : std::span(image.at<T>(y), image.shape.w * image.shape.c)) {
        if (!(std::abs(value) < kLargestValue)) {
          finite = eight_bits = whole = false;
          continue;
        }
        least = std::min(least, value);
        most = std::max(most, value);
        whole = whole && (std::is_integral_v<T> || value == std::floor(value));
        const double step = (value - range.black) * steps;
        eight_bits = eight_bits && std::abs(step - std::clamp(std::nearbyint(step), 0.0, 255.0)) <=
                                       slack * std::max(std::abs(value), offset);
      }
    }
  });
}

void ValueSurvey::add(const ValueSurvey& other) {
  least = std::min(least, other.least);
  most = std::max(most, other.most);
  finite = finite && other.finite;
  whole = whole && other.whole;
  eight_bits = eight_bits && other.eight_bits;
}

}  // namespace convoy
