#include "run/train/diagnosis.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "data/image/codec.h"
#include "data/shards/renderer.h"

namespace convoy {
namespace {

constexpr std::size_t kMostMistakes = 24;
constexpr int kThumbnailSide = 128;

// Deep images seldom use all of their range, and would look nearly black.
Image for_the_eye(const ImageView& view) {
  const std::vector<int> bands = view.shape.c < 3 ? std::vector{1} : std::vector{1, 2, 3};
  Image shown = pick_bands(view, bands);
  if (shown.type == DType::u8) {
    return shown;
  }
  const ValueSurvey values(shown.view(), {});
  const ValueRange own{values.least, values.most, true};
  return converted(shown.view(), own.span() > 0 ? own : ValueRange(), DType::u8);
}

// They are not worth a job.
std::vector<std::string> names_if_whole(const Split& split) try {
  return split.read_names();
} catch (const DamagedShard&) {
  return {};
}

// As the network saw it, but small.
std::string thumbnail(const Split& split, std::int64_t sample, Transform transform) {
  Shape& image = transform.image;
  if (const int side = std::max(image.h, image.w); side > kThumbnailSide) {
    for (int* extent : {&image.h, &image.w, &transform.short_side}) {
      *extent = ceil_div(*extent * kThumbnailSide, side);
    }
  }
  Bytes stored;
  Bytes pixels(transform.bytes());
  Renderer().render(split, sample, split.fetch(sample, stored), transform, {}, pixels.data());
  const Image shown = for_the_eye(ImageView::of(pixels.data(), image, transform.output()));
  return std::string(as_text(encode_png(shown.view())));
}

}  // namespace

void Predictions::take(const Engine& engine, const Graph& network, const ScoredBatch& batch) {
  for (int i = 0; i < batch.count; ++i) {
    const Prediction own = prediction_of(engine, network, batch.slot, i);
    values_[2 * (batch.first + i)] = static_cast<float>(own.top_class);
    values_[2 * (batch.first + i) + 1] =
        std::isfinite(own.probability) ? static_cast<float>(own.probability) : 0;
  }
}

Diagnosis Predictions::diagnose(const EvalRecord& record, const Transform& transform) const {
  Diagnosis diagnosis{record.step, record.epoch, split_.header().classes};
  std::map<std::pair<int, int>, std::int64_t> counts;
  std::vector<std::int64_t> wrong;
  for (std::int64_t sample = 0; sample < split_.size(); ++sample) {
    ++counts[{split_.label(sample), predicted(sample)}];
    if (split_.label(sample) != predicted(sample)) {
      wrong.push_back(sample);
    }
  }
  for (const auto& [pair, count] : counts) {
    diagnosis.confusion.push_back({pair.first, pair.second, count});
  }
  std::ranges::stable_sort(wrong, std::greater{},
                           [&](std::int64_t sample) { return probability(sample); });
  wrong.resize(std::min(wrong.size(), kMostMistakes));
  const std::vector<std::string> names = names_if_whole(split_);
  for (const std::int64_t sample : wrong) {
    diagnosis.mistakes.push_back({names.empty() ? std::to_string(sample) : names[sample],
                                  split_.label(sample), predicted(sample), probability(sample),
                                  thumbnail(split_, sample, transform)});
  }
  return diagnosis;
}

}  // namespace convoy
