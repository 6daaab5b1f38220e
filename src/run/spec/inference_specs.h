// What the user asks of weights that are trained: to score a split, or to classify images.
#pragma once

#include "run/spec/shared_options.h"

namespace convoy {

// clang-format off

struct TrainedModelOptions final : OptionGroup {
  explicit TrainedModelOptions(OptionGroup* parent) : OptionGroup(parent, "Model") {}
  Option<Path> weights{this, "--weights FILE", "", syntax::path(),
      "safetensors, a file from torch.save, a run's folder, or the hub's OWNER/NAME"};
  Option<std::string> name{this, "--model NAME", "", syntax::name_or_path(),
      "as for `convoy train` (default: the weights')"};
  Option<Path> classes{this, "--classes FILE", "", syntax::path(),
      "the names of the model's outputs, as lines, a table or JSON (default: the weights')"};
  Option<std::string> encoding = encoding_option(this);
  Option<int> image_size{this, "--image-size N", "", syntax::integer(1, kLargestImageSize),
      "cut out N x N (default, as for the next two: the weights')"};
  Option<int> eval_resize{this, "--eval-resize N", "", syntax::integer(1, kLargestSide),
      "the short side to resize to before that"};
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

struct EvalSpec final : OptionGroup {
  explicit EvalSpec(OptionGroup* parent = nullptr) : OptionGroup(parent, "Evaluation") {}
  Option<Path> data{this, "--data DIR", "", syntax::path(),
      "a folder of shards, or a source for it", {.alias = "data-path"}};
  Option<std::string> split{this, "--split NAME", "", syntax::text(),
      "train, val or test (default: val, or else test)"};
  Option<int> batch_size{this, "--batch-size N", "64", syntax::integer(1, kLargestBatch),
      "samples at a time for each rank"};
  Option<int> workers = workers_option(this);
  Option<Path> data_cache{this, "--data-cache DIR", "", syntax::path(), "as for `convoy train`"};
  Option<Path> save{this, "--save FILE", "", syntax::path(),
      "write names, labels, logits and features as HDF5"};
  Option<ClassMatching> match_classes = class_matching_option(this);
  TrainedModelOptions model{this};
  DeviceOptions device{this};
  LaunchOptions launch{this};
};

struct PredictSpec final : OptionGroup {
  explicit PredictSpec(OptionGroup* parent = nullptr) : OptionGroup(parent, "Prediction") {}
  std::vector<std::string> images;  // a folder stands for the images in and below it
  Option<int> top{this, "--top N", "5", syntax::integer(1, kMostClasses), "classes for each image"};
  Option<int> batch_size{this, "--batch-size N", "32", syntax::integer(1, kLargestBatch),
      "images at a time"};
  Option<Path> save{this, "--save FILE", "", syntax::path(),
      "write names, logits and features as HDF5"};
  TrainedModelOptions model{this};
  DeviceOptions device{this};
};

// clang-format on

}  // namespace convoy
