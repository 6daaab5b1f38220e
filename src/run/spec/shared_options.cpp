#include "run/spec/shared_options.h"

#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"
#include "run/launch/launchers.h"

namespace convoy {
namespace {

template <class T>
std::vector<std::pair<std::string, T>> precision_names() {
  using enum Precision;
  std::vector<std::pair<std::string, T>> names;
  for (const Precision precision : {fp64, fp32, tf32, bf16, fp16}) {
    names.emplace_back(name_of(precision), precision);
  }
  return names;
}

std::vector<double> by_channel(const Option<std::vector<double>>& option, std::vector<double> usual,
                               std::size_t channels) {
  if (usual.size() != channels) {  // between grey and colour
    usual = {std::reduce(usual.begin(), usual.end()) / static_cast<double>(usual.size())};
  }
  std::vector<double> values = option.text().empty() ? usual : *option;
  if (values.size() == 1) {
    values.resize(channels, values.front());
  } else if (values.size() != channels) {
    throw InputError("--{} has {} values for images of {} channel(s); give one, or one a channel",
                     option.key(), values.size(), channels);
  }
  return values;
}

}  // namespace

Syntax<Precision> syntax::precision() { return one_of(precision_names<Precision>()); }

Syntax<std::optional<Precision>> syntax::precision_or_auto() {
  auto names = precision_names<std::optional<Precision>>();
  names.emplace_back("auto", std::nullopt);
  return one_of(names);
}

Syntax<Interpolation> syntax::interpolation() {
  return named<Interpolation>(interpolation_names());
}

Syntax<ImageSize> syntax::image_size() {
  const auto parse = [](const std::string& text, const std::string& where) {
    const std::vector<std::string> sides = split(text, std::string(kListSeparators) + "x");
    if (sides.empty() || sides.size() > 2) {
      throw InputError(
          "{} is '{}'; give a side, such as 224, or a height and a width, such as 128,256", where,
          text);
    }
    const Syntax<int> side = integer(1, kLargestImageSize);
    return ImageSize{side.parse(sides.front(), where), side.parse(sides.back(), where)};
  };
  return {ValueKind::number, parse, [](const ImageSize& size) {
            return size.height == size.width ? std::to_string(size.height)
                                             : fmt::format("{},{}", size.height, size.width);
          }};
}

Option<int> fold_option(OptionGroup* group) {
  return {group, "--fold I", "", syntax::integer(0, kMostFolds - 1),
          "take this one of `convoy pack --folds` as val, and the others as train; the first is 0"};
}

Flag tta_option(OptionGroup* group) {
  return {group, "--tta", "false", syntax::flag(),
          "average the predictions for each image and its mirror image"};
}

Option<Shuffle> shuffle_option(OptionGroup* group, const char* fallback, std::string help) {
  return {
      group, "--shuffle NAME", fallback,
      syntax::one_of<Shuffle>(
          {{"auto", Shuffle::automatic}, {"global", Shuffle::global}, {"blocks", Shuffle::blocks}}),
      std::move(help)};
}

Option<int> workers_option(OptionGroup* group) {
  return {group,
          "--workers N",
          "",
          syntax::integer(0, kMostWorkers),
          "threads that decode images, for each rank (default: 2, or on a GPU its cores less one)",
          {.on_resume = OnResume::free, .alias = "num-workers"}};
}

Option<std::string> launcher_option(OptionGroup* group) {
  std::vector<std::pair<std::string, std::string>> choices = {{"auto", ""}};
  for (const std::string& name : launcher_names()) {
    choices.emplace_back(name, name);
  }
  return {group,
          "--launcher NAME",
          "auto",
          syntax::one_of(choices),
          "trust this one's variables, whatever else is set: " + join(launcher_names(), ", "),
          kFree};
}

Option<ClassMatching> class_matching_option(OptionGroup* group, OptionRules rules) {
  return {group,
          "--match-classes NAME",
          "name",
          syntax::named<ClassMatching>(std::array{"name", "position", "number"}),
          "how the data's classes find the weights' outputs: by name, by position, or by the "
          "number that is their name",
          rules};
}

Option<std::string> encoding_option(OptionGroup* group) {
  return {group, "--encoding NAME", kUtf8, syntax::encoding(),
          "of tables and lists that have no byte-order mark, such as windows-1252"};
}

Option<bool> exif_option(OptionGroup* group, const char* fallback, const char* help) {
  return {group, "--exif NAME", fallback,
          syntax::one_of<bool>({{"ignore", false}, {"apply", true}}), help};
}

Option<std::vector<double>> value_range_option(OptionGroup* group, const char* help) {
  return {group, "--value-range X,Y", "", syntax::numbers({.lowest = -kNotNegative.highest}), help};
}

std::optional<ValueRange> range_of(const Option<std::vector<double>>& option) {
  const std::vector<double> ends = option.value_or({});
  if (!ends.empty() && (ends.size() != 2 || ends[0] == ends[1])) {
    throw InputError("--value-range takes two different numbers, for black and white");
  }
  return ends.empty() ? std::nullopt : std::optional(ValueRange{ends[0], ends[1], true});
}

void StepOptions::configure(StepConfig& config) const {
  if (const int smallest = config.global_batch / config.ranks; smallest < *accumulate) {
    throw InputError(
        "--accumulate {} cannot split a rank's batch of {}; lower it, or raise --batch-size, which "
        "counts all micro-batches",
        *accumulate, smallest);
  }
  config.micro_batches = *accumulate;
  config.recompute = *recompute;
  config.sync_norms = *sync_bn;
  config.bucket_bytes = static_cast<std::size_t>(*bucket_mb * (1 << 20));
  config.sums_in_bf16 = *gradient_precision == Precision::bf16;
}

Normalisation NormalisationOptions::or_else(const Normalisation& usual, int channels) const {
  return {by_channel(mean, usual.mean, channels), by_channel(std, usual.std, channels)};
}

void require_crop_for(const Option<int>& eval_resize, ResizeMode fit) {
  if (fit != ResizeMode::crop && eval_resize.setting().origin > Origin::file) {
    throw InputError(
        "--eval-resize has no effect with --resize {}; leave it out, or give --resize crop",
        kResizeNames[static_cast<int>(fit)]);
  }
}

Transforms ResizingOptions::transforms(const DatasetHeader& data, const Augmentation& augmentation,
                                       bool as_for_imagenet) const {
  require_crop_for(eval_resize, fit.value_or(ResizeMode::crop));
  return Transforms::of(data.image, augmentation,
                        {image_size.value_or({}), eval_size.value_or({}), eval_resize.value_or(0),
                         channels.value_or(0), *interpolation, fit.get(), as_for_imagenet},
                        data.pixels);
}

}  // namespace convoy
