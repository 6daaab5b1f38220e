#include "run/api/preview.h"

#include "base/overwriting.h"
#include "base/privacy.h"
#include "base/text.h"
#include "data/augment/mixing.h"
#include "data/image/codec.h"
#include "data/shards/dataset.h"
#include "data/shards/renderer.h"
#include "data/shards/sampler.h"
#include "run/api/device_view.h"
#include "run/weights/model_card.h"

namespace convoy {
namespace {

constexpr int kGap = 6;
constexpr std::array<std::uint8_t, 3> kPaper = {0xf5, 0xf6,
                                                0xf9};  // by which a sheet is known again
// A tile's longer side.
constexpr int kSmallestTile = 96;
constexpr int kLargestTile = 256;

bool is_sheet(const Path& path) try {
  Image buffer;
  const Bytes file = Blob(path).read_all(kLargestRecord);
  const ImageView view = decode_image(file, {}, buffer).view;
  bool is_paper = image_format(file) == ImageFormat::png && view.pixel_bytes() == kPaper.size();
  for (int i = 0; is_paper && i < view.shape.w + view.shape.h; ++i) {
    is_paper = std::equal(kPaper.begin(), kPaper.end(),
                          i < view.shape.w ? view.at(0, i) : view.at(i - view.shape.w));
  }
  return is_paper;
} catch (const Damage&) {
  return false;
}

class SampleSheet {
 public:
  SampleSheet(const PreviewSpec& spec, const Dataset& data)
      : split_(data.train()),
        augmentation_(spec.augmentation.parts()),
        transforms_(spec.resizing.transforms(data.header(), augmentation_,
                                             spec.augmentation.image.is_for_imagenet())),
        mean_(spread_over(transforms_.training.image.c, data.normalisation().mean)),
        sampler_(Sampler::training(
            split_.size(), {}, {static_cast<std::uint64_t>(*spec.seed), true, augmentation_}, 1)) {
    const Shape& shape = transforms_.training.image;
    const int side = std::max(shape.h, shape.w);
    const int longer =
        side < kSmallestTile ? side * ceil_div(kSmallestTile, side) : std::min(side, kLargestTile);
    tile_ = {1, ceil_div(shape.h * longer, side), ceil_div(shape.w * longer, side), 3};
    const auto rows = static_cast<int>(std::min<std::int64_t>(*spec.rows, split_.size()));
    image.reshape(kGap + rows * (tile_.h + kGap), 3 * kGap + (1 + *spec.columns) * (tile_.w + kGap),
                  3);
    std::ranges::generate(image.pixels,
                          [at = std::size_t{0}]() mutable { return kPaper[at++ % kPaper.size()]; });
    for (int row = 0; row < rows; ++row) {
      draw_row(row, *spec.columns);
    }
  }

  Image image;

 private:
  std::int64_t sample_of(int row) const { return sampler_.sample_at(sampler_.cursor(0), row); }

  // The cursor stands at the sample, in the shards' own order.
  Image render(const Transform& transform, const Cursor& cursor) {
    const std::int64_t sample = cursor.place;
    Image own{transform.image, Bytes(transform.bytes()), transform.output()};
    renderer_.render(split_, sample, split_.fetch(sample, buffer_).bytes, transform,
                     {cursor.seed, cursor.epoch, sample}, own.pixels.data());
    return as_on_device(own, kernels::pick_for(cursor, sample, 0),
                        draw_erasure(cursor, 0, transform.augmentation.erasing, own.shape), mean_);
  }

  void draw_row(int row, int epochs) {
    const Image plain =
        render(transforms_.evaluation, {.samples = split_.size(), .place = sample_of(row)});
    // Deep images seldom use all of their range. One stretch for the row lets changes of brightness
    // show.
    const ValueSurvey values(pick_bands(plain.view(), bands()).view(), {});
    const ValueRange own{values.least, values.most, true};
    const ValueRange range =
        transforms_.evaluation.stored != DType::u8 && own.span() > 0 ? own : ValueRange();
    paste(plain, range, row, kGap);
    for (int epoch = 1; epoch <= epochs; ++epoch) {
      Cursor cursor = sampler_.cursor(0);
      cursor.epoch = epoch;
      cursor.shuffle = 0;
      cursor.place = sample_of(row);
      Image shown = render(transforms_.training, cursor);
      if (augmentation_.mixes()) {
        const BatchTerms terms = draw_mixing(augmentation_, cursor, 1, shown.shape);
        cursor.place = sample_of(row + 1);
        mix_into(shown, render(transforms_.training, cursor), terms);
      }
      paste(shown, range, row, 3 * kGap + epoch * (tile_.w + kGap));
    }
  }

  std::vector<int> bands() const {
    return mean_.size() < 3 ? std::vector{1, 1, 1} : std::vector{1, 2, 3};
  }

  // A small image is enlarged without blurring it.
  void paste(const Image& floats, const ValueRange& range, int row, int left) {
    Image own = converted(pick_bands(floats.view(), bands()).view(), range, DType::u8);
    if (const Shape shape = own.shape; shape.h > tile_.h || shape.w > tile_.w) {
      const Image large = std::exchange(own, {tile_, Bytes(tile_.elements())});
      Resizer().resize(large.view(), {0, 0, 1.0 * shape.h, 1.0 * shape.w}, tile_.h, tile_.w,
                       own.pixels.data());
    }
    for (int y = 0; y < tile_.h; ++y) {
      for (int x = 0; x < tile_.w; ++x) {
        std::copy_n(
            own.view().at(y * own.shape.h / tile_.h, x * own.shape.w / tile_.w), 3,
            &image.pixels[image.shape.index(0, kGap + row * (tile_.h + kGap) + y, left + x)]);
      }
    }
  }

  const Split& split_;
  Augmentation augmentation_;
  Transforms transforms_;
  std::vector<double> mean_;
  Sampler sampler_;
  Shape tile_;
  Renderer renderer_;
  Bytes buffer_;
};

}  // namespace

void preview(const PreviewSpec& spec) {
  constexpr const char* kRemedy = "give another file, such as sheet.png";
  if (lower_case(spec.sheet.extension()) != ".png") {
    throw InputError("the sheet is a PNG, and {} is not named as one; {}",
                     printable(spec.sheet.string()), kRemedy);
  }
  const Dataset data(spec.shards);
  const Path target = claim_for_writing(spec.sheet, data.files(), is_sheet, kRemedy);
  Audience audience(target);
  for (const Path& shard : data.files()) {
    audience.narrow_to(shard);
  }
  const Bytes png = encode_png(SampleSheet(spec, data).image.view());
  const PrivateWriting privately(audience);
  make_writable_folder(std::filesystem::absolute(target).parent_path(), kRemedy);
  write_file(target, as_text(png));
}

}  // namespace convoy
