// Weights as Convoy, PyTorch, timm and transformers save them.
#pragma once

#include "run/weights/model_card.h"
#include "run/weights/weights_source.h"

namespace convoy {

struct WeightsFile {
  Path path;
  NamedTensors tensors;              // under the model's names
  std::vector<std::string> outside;  // names of the others, which belong to a module around it
  ModelCard card;
  std::vector<std::string> notes;  // for people: which part of the file was taken
  std::string step;                // of the run that wrote it, if that was Convoy's
  std::uint64_t hash = 0;          // the source's, where it was loaded

  // For the `chosen` model, or for the file's own if that has no name. Throws an InputError that
  // names the file, also if the model is built in and the weights are another architecture's.
  static WeightsFile parse(const WeightsSource& source, const ModelSpec& chosen = {});

  // The network of which these are the weights, for the card's image. Throws if they do not fit.
  Graph network() const;
  const ModelSpec& model() const { return card.model; }
};

// What a file of any format holds, whatever model it is for.
struct WeightsContents {
  NamedTensors tensors;
  Metadata metadata;
  std::string note;    // which part of the file they are; empty if they are all of it
  std::string config;  // what a training checkpoint says of its model, as a config.json would

  // Throws Damage, or an InputError that names the file.
  static WeightsContents parse(std::span<const std::byte> bytes, const Path& path);
};

}  // namespace convoy
