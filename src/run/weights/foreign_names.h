// From what other programs call their tensors to the names of a network's parameters.
#pragma once

#include "base/safetensors.h"
#include "compiler/graph/parameters.h"

namespace convoy {

// Without the prefixes of DDP and torch.compile, and with a transformers ResNet's renamed.
NamedTensors under_torchvision_names(NamedTensors tensors);

// As "model_ema" and "ema.module." do.
bool names_an_average(const std::string& path);

// Where a network lies among the tensors of a module that wraps it.
struct NetworkPlace {
  std::string prefix;               // such as "backbone.", or empty
  std::string classifier_prefix;    // the same, unless the classifier lies apart
  std::vector<std::string> rivals;  // prefixes under which there is just as much of it

  static NetworkPlace of(const std::vector<Parameter>& parameters, const NamedTensors& tensors);

  std::string name_of(const Parameter& parameter) const {
    return (parameter.classifies ? classifier_prefix : prefix) + parameter.name;
  }
  // Leaves the network's tensors without their prefixes. Returns the names of the wrapper's own,
  // other than those of its loss and metrics.
  std::vector<std::string> unwrap(const std::vector<Parameter>& parameters,
                                  NamedTensors& tensors) const;
};

}  // namespace convoy
