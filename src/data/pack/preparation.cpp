#include "data/pack/preparation.h"

#include <xxhash.h>

#include "base/text.h"
#include "data/image/resize.h"
#include "data/pack/labels.h"

namespace convoy {
namespace {

// Up to here, equal images are stored as pixels: decoding one would cost more than reading it.
constexpr int kSmallPixels = 128 * 128;
// A larger JPEG keeps its file, and the loader turns it: as a PNG it would be many times the size.
constexpr int kTurnedPixels = 1 << 20;
constexpr std::size_t kLongestName = 1024;

// Empty for a sample that is pixels.
Bytes take_file(SourceSample& sample) {
  if (const auto* fault = std::get_if<Fault>(&sample.content)) {
    throw Damage("{}", fault->reason);
  }
  if (const auto* blob = std::get_if<Blob>(&sample.content)) {
    try {
      return blob->read_all(kLargestRecord);
    } catch (const InputError& error) {
      throw Damage("{}", error.what());
    }
  }
  auto* file = std::get_if<Bytes>(&sample.content);
  return file != nullptr ? std::move(*file) : Bytes();
}

Image shrunk_to(const ImageView& view, int short_side) {
  if (view.type != DType::u8 && view.type != DType::f32) {
    return converted(shrunk_to(converted(view, {}, DType::f32).view(), short_side).view(), {},
                     view.type);
  }
  const Shape shape = with_short_side(view.shape, short_side);
  Image image;
  image.reshape(shape.h, shape.w, shape.c, view.type);
  Resizer().resize(view, {0, 0, 1.0 * view.shape.h, 1.0 * view.shape.w}, shape.h, shape.w,
                   image.pixels.data());
  return image;
}

// Alike for a grey picture and its copy in RGB.
std::uint64_t hash_of(const ImageView& view) {
  bool is_grey = view.shape.c == 3 && view.type == DType::u8;
  for (std::size_t at = 0; is_grey && at < view.bytes(); at += 3) {
    is_grey = view.pixels[at] == view.pixels[at + 1] && view.pixels[at] == view.pixels[at + 2];
  }
  return is_grey ? hash_of(copy_of(view, 1).view())
                 : XXH3_64bits_withSeed(view.pixels, view.bytes(),
                                        view.shape.h * std::uint64_t{kLongestSide} + view.shape.w);
}

class Preparation {
 public:
  Preparation(const PackOptions& options, Prepared& result) : options_(options), result_(result) {}

  void read(SourceSample& sample, Image& buffer) {
    file_ = take_file(sample);
    const Viewing& viewing = options_.viewing;
    if (const auto* given = std::get_if<Image>(&sample.content)) {
      view_ = given->view();
      if (!viewing.bands.empty()) {
        change_to(pick_bands(view_, viewing.bands));
      }
      return;
    }
    const Decoded decoded = decode_image(file_, viewing, buffer);
    view_ = decoded.view;
    result_.alpha = decoded.alpha;
    result_.rotated = decoded.rotated;
    turned_ = decoded.rotated && viewing.upright;
    stale_ = !viewing.bands.empty() || (decoded.alpha.transparent && viewing.alpha != Alpha::drop);
  }

  void survey(double precision) {
    const std::optional<ValueRange>& range = options_.range;
    if (view_.type != DType::u8) {
      result_.values = ValueSurvey(view_, range.value_or(natural_range(view_.type)), precision);
      if (!result_.values.finite && !range) {
        throw Damage("it has values that are not finite, which --value-range would turn black");
      }
    } else if (range && range->rescales_bytes()) {
      change_to(converted(view_, *range, DType::u8));
      result_.rescaled = true;
    }
    result_.sample.facts.hash =
        view_.type != DType::u8 && result_.values.eight_bits
            ? hash_of(converted(view_, range.value_or(natural_range(view_.type)), DType::u8).view())
            : hash_of(view_);
  }

  void reshape() {
    shrinks_ =
        options_.short_side > 0 && std::min(view_.shape.h, view_.shape.w) > options_.short_side;
    if (const std::optional<ValueRange>& range = options_.range;
        range && view_.type != DType::u8 && (shrinks_ || options_.channels == 1)) {
      change_to(converted(view_, *range, view_.type, *range));  // or what is cut off would spread
    }
    if (shrinks_) {
      change_to(shrunk_to(view_, options_.short_side));
    }
    const bool needs_picture = options_.channels > 0 || options_.store == Store::jpeg;
    if (needs_picture && !is_grey_or_rgb(view_.shape.c)) {
      throw InputError("{} has {} bands, and {} is for grey and RGB; choose some with --bands",
                       printable(result_.where), view_.shape.c,
                       options_.channels > 0 ? "--channels" : "--store jpeg");
    }
    if (options_.channels > 0 && view_.shape.c > options_.channels) {
      view_ = (changed_ = copy_of(view_, 1)).view();  // the loader does the same to a kept file
    }
  }

  // Deeper pixels wait as they are, since their range is known only at the end.
  void keep(Spool& spool) {
    const Store store = options_.store;
    const bool was_jpeg = image_format(file_) == ImageFormat::jpeg;
    const bool is_picture = view_.type == DType::u8 && is_grey_or_rgb(view_.shape.c);
    const bool as_pixels =
        !is_picture || store == Store::raw || (store == Store::automatic && file_.empty());
    const bool stale = stale_ || (turned_ && (!was_jpeg || view_.shape.rows() <= kTurnedPixels));
    Spooled::Facts& facts = result_.sample.facts;
    if (!as_pixels) {
      if (store == Store::jpeg ? stale || !was_jpeg : was_jpeg && shrinks_) {
        file_ = encode_jpeg(view_, options_.quality);
      } else if (stale) {
        file_ = encode_png(view_);
      }
      facts.file = spool.put(file_, facts.lot);
    }
    if (as_pixels || (store == Store::automatic && view_.shape.rows() <= kSmallPixels)) {
      facts.pixels = spool.put({view_.pixels, view_.bytes()}, facts.lot);
    }
    facts.shape = view_.shape;
    facts.type = view_.type;
    if (view_.type == DType::u8) {
      result_.sample.moments = PixelMoments(view_);
    }
  }

 private:
  void change_to(Image image) {
    view_ = (changed_ = std::move(image)).view();
    stale_ = true;
  }

  const PackOptions& options_;
  Prepared& result_;
  Bytes file_;
  ImageView view_;  // without gaps
  Image changed_;
  bool stale_ = false;  // the file no longer gives the pixels
  bool turned_ = false;
  bool shrinks_ = false;
};

}  // namespace

Prepared prepare_sample(SourceSample sample, const Source& source, const PackOptions& options,
                        Spool& spool, Image& buffer) {
  const auto* blob = std::get_if<Blob>(&sample.content);
  Prepared result{sample.split, std::move(sample.label),
                  blob != nullptr ? blob->name() : sample.name};
  result.group = std::move(sample.group);
  result.sample.facts.lot = sample.lot;
  if (!sample.name.empty()) {
    result.sample.name =
        as_utf8(decode_name(sample.name, options.encoding).substr(0, kLongestName));
  }
  try {
    if (is_missing_label(result.label, source, options)) {
      throw Damage("its label '{}' stands for a missing value{}", shown_label(result.label),
                   options.task == Task::regression ? "" : ", unless --accept missing is given");
    }
    Preparation preparation(options, result);
    preparation.read(sample, buffer);
    preparation.survey(source.precision);
    preparation.reshape();
    preparation.keep(spool);
  } catch (const Damage& damage) {
    result.fault = damage.what();
  }
  return result;
}

}  // namespace convoy
