#include "run/setup/pixel_match.h"

#include <fmt/ranges.h>

#include "data/image/codec.h"

namespace convoy {
namespace {

struct Affected {
  std::int64_t rotated = 0;
  std::int64_t transparent = 0;
  bool known = true;
};

// Shards of format 1 do not say. Where they hold the images' own files, some of those tell.
Affected affected_in(const Split& split) {
  constexpr std::int64_t kLookedAt = 500;
  const DatasetHeader& header = split.header();
  if (header.rotated) {
    return {*header.rotated, header.transparent.value_or(0)};
  }
  Affected found{.known = !split.is_plain() && !header.pixels.viewing.upright};
  Bytes buffer;
  Image image;
  const std::int64_t stride = ceil_div(split.size(), kLookedAt);
  for (std::int64_t sample = 0; !split.is_plain() && sample < split.size(); sample += stride) {
    const ByteSpan file = split.fetch(sample, buffer).bytes;
    found.rotated += exif_orientation(file) != 1 ? 1 : 0;
    if (image_format(file) != ImageFormat::jpeg) {
      found.transparent +=
          decode_image(file, header.pixels.viewing, image).alpha.transparent ? 1 : 0;
    }
  }
  return found;
}

void require_same_viewing(const Viewing& weights, const Split& split, Logger& logger) {
  const Viewing& data = split.header().pixels.viewing;
  // Shards that cannot have the weights' bands, or name all of their own, were made to fit.
  const auto is_in_order = [](const std::vector<int>& bands) {
    return std::ranges::is_sorted(bands) && std::ssize(bands) == bands.back();
  };
  const int channels = split.header().image.c;
  if (!weights.bands.empty() && weights.bands != data.bands &&
      (data.bands.empty() ? std::ranges::max(weights.bands) <= channels &&
                                !(is_in_order(weights.bands) && weights.bands.back() == channels)
                          : !is_in_order(data.bands))) {
    throw InputError(
        "the weights take the bands {0}, and the shards have others; pack with --bands {0}",
        fmt::join(weights.bands, ","));
  }
  if (weights.bands.empty() && !data.bands.empty()) {
    logger.warning(
        fmt::format("the shards have the bands {}, and the weights saw all of their images'",
                    fmt::join(data.bands, ",")));
  }
  if (weights.upright == data.upright && weights.alpha == data.alpha) {
    return;
  }
  const auto refuse = [](const char* option, const char* kind, const char* own, const char* other) {
    throw InputError(
        "the weights saw their images with --{0} {2}, and the shards were packed with --{0} {3}, "
        "which matters since some are {1}; pack them with --{0} {2}, or add --{0} {3} here",
        option, kind, own, other);
  };
  const auto exif = [](const Viewing& viewing) { return viewing.upright ? "apply" : "ignore"; };
  const Affected affected = affected_in(split);
  if (weights.upright != data.upright && affected.rotated > 0) {
    refuse("exif", "rotated", exif(weights), exif(data));
  }
  if (weights.alpha != data.alpha && affected.transparent > 0) {
    refuse("alpha", "transparent", kAlphaNames[static_cast<int>(weights.alpha)],
           kAlphaNames[static_cast<int>(data.alpha)]);
  }
  if (weights.upright != data.upright && !affected.known && has_image_extension(split.name_of(0))) {
    logger.warning(fmt::format(
        "the weights saw their images with --exif {}, and these shards of format 1 do not say "
        "whether any was rotated; pack them again to be sure",
        exif(weights)));
  }
}

// Among the source's values. A range that was given to `pack` stands.
ValueRange range_to_show(const PixelFormat& weights, const PixelFormat& data) {
  if (weights.viewing.high_bytes && data.stored == DType::u16 && !data.range.clips) {
    return natural_range(DType::u16);
  }
  if (data.range.clips || (weights.source == DType::u8) != (data.source == DType::u8)) {
    return data.range;
  }
  if (weights.range.clips || !differ_in_unit(weights.range, data.range)) {
    return weights.range;
  }
  if (weights.stored != DType::u8 && data.stored != DType::u8) {
    throw InputError(
        "the weights know values from {:.6g} to {:.6g}, and the shards' run from {:.6g} to {:.6g}; "
        "say which are black and white with --value-range",
        weights.range.black, weights.range.white, data.range.black, data.range.white);
  }
  return data.range;
}

}  // namespace

PixelFormat pixels_for(const ModelCard& card, const TrainedModelOptions& options) {
  PixelFormat format = card.pixels;
  format.viewing.upright = options.apply_exif.value_or(format.viewing.upright);
  format.viewing.alpha = options.alpha.value_or(format.viewing.alpha);
  if (const std::optional<ValueRange> range = range_of(options.value_range)) {
    format.range = *range;
    format.is_for_all = true;
    format.viewing.high_bytes = false;
  }
  return format;
}

void match_pixels(ModelCard& card, const Split& split, const TrainedModelOptions& options,
                  Logger& logger) {
  const PixelFormat& data = split.header().pixels;
  if (card.knows_pixels) {
    require_same_viewing(card.pixels.viewing, split, logger);
  }
  Transform& transform = card.transform;
  transform.take_values_from(data);
  const ValueRange range =
      options.value_range.given() ? card.pixels.range : range_to_show(card.pixels, data);
  if (range != data.range) {
    const ValueRange stored = data.stored_range();
    const auto as_stored = [&](double value) {
      return stored.black + (value - data.range.black) * stored.span() / data.range.span();
    };
    transform.range = {as_stored(range.black), as_stored(range.white), range.clips};
  }
}

}  // namespace convoy
