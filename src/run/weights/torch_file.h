// Finds the weights in whatever was given to torch.save. Nothing in the file is ever run.
#pragma once

#include "run/weights/torch_archive.h"

namespace convoy {

struct TorchFile {
  NamedTensors tensors;
  std::string note;    // which part of the file they are; empty if they are all of it
  std::string config;  // what a training checkpoint says of its model, as timm's config.json would
};

// Throws Damage or NotWeights.
TorchFile parse_torch_file(ByteSpan file);

}  // namespace convoy
