// What the user asks of weights that are trained: to score a split, or to predict for images.
#pragma once

#include "run/spec/shared_options.h"

namespace convoy {

// clang-format off

struct TrainedModelOptions final : OptionGroup {
  explicit TrainedModelOptions(OptionGroup* parent) : OptionGroup(parent, "Model") {}
  Option<std::vector<std::string>> weights{this, "--weights FILE", "", syntax::paths(),
      "safetensors, a file from torch.save, the hub's OWNER/NAME, a run's folder (its last "
      "weights), or a folder of runs (the best of each); several make an ensemble",
      {.accumulates = true}};
  Flag tta = tta_option(this);
  Option<std::string> name{this, "--model NAME", "", syntax::name_or_path(),
      "as for `convoy train` (default: the weights')"};
  Option<Path> classes{this, "--classes FILE", "", syntax::path(),
      "the names of the model's outputs, as lines, a table or JSON (default: the weights')"};
  Option<std::string> encoding = encoding_option(this);
  Option<ImageSize> image_size{this, "--image-size N", "", syntax::image_size(),
      "resize to N x N, or to H,W (default, as for the next three: the weights')",
      {.alias = "img-size"}};
  Option<ResizeMode> fit{this, "--resize NAME", "", syntax::named<ResizeMode>(kResizeNames), "crop, squeeze or pad"};
  Option<int> eval_resize{this, "--eval-resize N", "", syntax::integer(1, kLargestSide),
      "the short side to resize to before cropping"};
  Option<Interpolation> interpolation{this, "--interpolation NAME", "", syntax::interpolation(),
      "bilinear or bicubic"};
  NormalisationOptions normalisation{this};
  Option<bool> apply_exif = exif_option(this, "",
      "apply or ignore rotations (default, as for the next two: as the weights saw theirs)");
  Option<Alpha> alpha{this, "--alpha NAME", "",
      syntax::one_of<Alpha>({{"blend", Alpha::blend}, {"drop", Alpha::drop}, {"band", Alpha::band}}),
      "blend, drop or band, as for `convoy pack`"};
  Option<std::vector<double>> value_range = value_range_option(this,
      "the values of black and white");
};

struct InferenceInputOptions final : OptionGroup {
  using OptionGroup::OptionGroup;
  Option<Path> data{this, "--data DIR", "", syntax::path(),
      "a folder of shards; for eval also a source for it", {.alias = "data-path,data-dir"}};
  Option<std::string> split{this, "--split NAME", "", syntax::text(),
      "of the shards: train, val or test (default: val, or else test)"};
  Option<int> fold = fold_option(this);
  Flag skip_bad{this, "--skip-bad", "false", syntax::flag(),
      "leave out image files that cannot be decoded, instead of failing"};
  Option<int> workers = workers_option(this);
};

struct ResultOptions final : OptionGroup {
  using OptionGroup::OptionGroup;
  Option<Path> csv{this, "--csv FILE", "", syntax::path(),
      "write each image's name and prediction, with a column for each class, tag or target"};
  Option<Path> save{this, "--save FILE", "", syntax::path(),
      "write names, labels, logits and features as HDF5"};
};

struct EvalSpec final : OptionGroup {
  explicit EvalSpec(OptionGroup* parent = nullptr) : OptionGroup(parent, "Evaluation") {}
  InferenceInputOptions input{this};
  Option<int> batch_size{this, "--batch-size N", "64", syntax::integer(1, kLargestBatch),
      "samples at a time for each rank"};
  Option<Path> data_cache{this, "--data-cache DIR", "", syntax::path(), "as for `convoy train`"};
  ResultOptions results{this};
  Option<ClassMatching> match_classes = class_matching_option(this);
  TrainedModelOptions model{this};
  DeviceOptions device{this};
  LaunchOptions launch{this};
};

struct PredictSpec final : OptionGroup {
  explicit PredictSpec(OptionGroup* parent = nullptr) : OptionGroup(parent, "Prediction") {}
  // Instead of --data. A folder stands for its shards, or for the images in and below it.
  std::vector<std::string> images;
  InferenceInputOptions input{this};
  Option<int> top{this, "--top N", "5", syntax::integer(1, kMostClasses),
      "classes or tags for each image"};
  Option<int> batch_size{this, "--batch-size N", "32", syntax::integer(1, kLargestBatch),
      "images at a time for each rank"};
  ResultOptions results{this};
  TrainedModelOptions model{this};
  DeviceOptions device{this};
  LaunchOptions launch{this};
};

struct ExportSpec final : OptionGroup {
  explicit ExportSpec(OptionGroup* parent = nullptr) : OptionGroup(parent, "Model") {}
  Path file;
  Option<Path> weights{this, "--weights FILE", "", syntax::path(),
      "as for `convoy train --init`; without it, --model has its first random weights"};
  Option<std::string> name{this, "--model NAME", "", syntax::name_or_path(),
      "as for `convoy train` (default: the weights')"};
  Option<ImageSize> image_size{this, "--image-size N", "", syntax::image_size(),
      "N x N, or H,W (default: the weights', or 224)"};
  Option<int> channels{this, "--channels N", "3", syntax::integer(1, kMostChannels),
      "of the images, for a model without weights"};
  Option<int> num_classes{this, "--num-classes N", "1000", syntax::integer(1, kMostClasses),
      "likewise for the outputs"};
};

// clang-format on

}  // namespace convoy
