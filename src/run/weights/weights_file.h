// Weights as Convoy, torchvision and timm publish them.
#pragma once

#include "run/weights/model_card.h"

namespace convoy {

// What one rank reads for all.
struct WeightsSource {
  Path path;
  std::vector<std::byte> bytes;
  std::string config;  // the config.json beside it; empty if there is none

  // A folder stands for its model.safetensors.
  static WeightsSource read(Path path);
  std::uint64_t hash() const;
};

struct WeightsFile {
  Path path;
  NamedTensors tensors;  // without the prefixes that DDP and torch.compile add
  ModelCard card;
  std::uint64_t hash = 0;  // the source's, where it was loaded

  // Throws an InputError that names the file.
  static WeightsFile parse(const WeightsSource& source);

  // The network of which these are the weights, for the card's image. Throws if they do not fit.
  Graph network() const;
  // Throws if the file does not tell.
  const ModelSpec& model() const;
};

}  // namespace convoy
