// All that a reader of weights needs in order to use them, and the places that record it.
#pragma once

#include "base/batch.h"
#include "base/safetensors.h"
#include "compiler/model/zoo.h"
#include "data/shards/transform.h"

namespace convoy {

struct ModelCard {
  ModelSpec model;
  std::vector<std::string> classes;  // empty if they have no names
  Transform transform;               // for evaluation
  Normalisation normalisation;
  PixelFormat pixels;
  std::optional<Objective> objective;  // unless the weights come from elsewhere
  // If it was trained on folds: the one held out, or `all`, and which division it was.
  std::string fold, folds_checksum;
  bool knows_pixels = false;  // whether that is how its training images were read
  bool assumed = false;       // nothing said how to preprocess, and this is ImageNet's way
  std::string unfollowed;     // a config file's setting that `transform` does not reproduce, if any
  bool knows_channels = true;       // or else the image's are a guess
  bool captured = false;            // from a PyTorch module, whose user has named the image's size
  bool knows_normalisation = true;  // or else it is ImageNet's, and training takes the data's

  static ModelCard imagenet(int channels);
  // Throws Damage.
  static ModelCard from_metadata(const Metadata& metadata);

  // Gives the image the `channels` that the first filter takes, which are 0 if that is not known,
  // and each of them a mean and std. Throws Damage if the card makes no sense.
  void fit_to_stem(int channels);
  Metadata as_metadata() const;
};

// Throws Damage.
Interpolation interpolation_called(const std::string& name);

// The values if there is one for each of the channels, and else their mean for each.
std::vector<double> spread_over(int channels, const std::vector<double>& values);

// Whether they are anything but 0, 1, 2 and so on.
bool are_named(const std::vector<std::string>& classes);

}  // namespace convoy
