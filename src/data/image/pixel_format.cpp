#include "data/image/pixel_format.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/json.h"

namespace convoy {
namespace {

constexpr double kUnitRatio = 32;

}  // namespace

bool differ_in_unit(const ValueRange& a, const ValueRange& b) {
  const double ratio = std::abs(a.span() / b.span());
  return ratio > kUnitRatio || ratio < 1 / kUnitRatio;
}

ValueRange PixelFormat::range_for(const ImageView& image) const {
  if (is_for_all) {
    return image.type != DType::u8 || range.rescales_bytes() ? range : ValueRange();
  }
  if (image.type == DType::u8) {
    return source == DType::u8 ? range : ValueRange();
  }
  const ValueSurvey values(image, range);
  if (!values.finite && !range.clips) {
    throw Damage("it has values that are not finite, which --value-range would turn black");
  }
  const bool fractions = !values.whole && values.least >= 0 && values.most <= 1;
  const double reach = std::max(values.most - range.black, range.black - values.least);
  const bool too_small = fractions && source != DType::f32;
  const bool too_large = !range.clips && reach > kUnitRatio * std::abs(range.span());
  if (source != DType::u8 ? !too_small && !too_large : range.clips && image.type != DType::u16) {
    return range;
  }
  if (range == natural_range(source) &&
      (fractions || (image.type == DType::u16 && fills_sixteen_bits(values.most)))) {
    return natural_range(image.type);
  }
  if (source == DType::u8 && values.least >= 0 && values.most <= 255) {
    return range;
  }
  throw Damage(
      "its values run from {:.6g} to {:.6g}, and those that the weights know from {} to {}, so it "
      "needs --value-range for its black and white",
      values.least, values.most, range.black, range.white);
}

std::string PixelFormat::as_json() const {
  return convoy::as_json({{"exif", viewing.upright ? "apply" : "ignore"},
                          {"alpha", kAlphaNames[static_cast<int>(viewing.alpha)]},
                          {"bands", viewing.bands},
                          {"high_bytes", viewing.high_bytes},
                          {"source_type", pixel_type_name(source)},
                          {"type", pixel_type_name(stored)},
                          {"value_range", {range.black, range.white}},
                          {"clip", range.clips}});
}

PixelFormat PixelFormat::from_json(const std::string& text) try {
  const auto json = nlohmann::json::parse(text);
  const auto* alpha = std::ranges::find(kAlphaNames, json.at("alpha").get<std::string>());
  const Viewing viewing{json.at("exif") == "apply", static_cast<Alpha>(alpha - kAlphaNames.begin()),
                        json.at("bands"), json.at("high_bytes")};
  PixelFormat format{viewing,
                     pixel_type_called(json.at("source_type")),
                     {json.at("value_range").at(0), json.at("value_range").at(1), json.at("clip")},
                     pixel_type_called(json.at("type"))};
  if (alpha == kAlphaNames.end() || format.range.span() == 0 ||
      std::ranges::any_of(format.viewing.bands, [](int band) { return band < 1; })) {
    throw Damage("its account of the pixels is impossible");
  }
  return format;
} catch (const nlohmann::json::exception&) {
  throw Damage("its account of the pixels cannot be read");
}

}  // namespace convoy
