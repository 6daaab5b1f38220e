// A network's parameters and buffers under PyTorch's names, and their initial values.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/safetensors.h"
#include "compiler/graph/graph.h"

namespace convoy {

// In the order of PyTorch's state dict.
std::vector<Parameter> parameters_of(const Graph& network);
// With the constants too. Throws an InputError if the graph's notes do not fit its nodes.
std::vector<Parameter> tensors_of(const Graph& network);

bool has_something_to_train(const Graph& network);

// Trainable elements, which leaves out the statistics.
std::int64_t count_parameters(const Graph& network);

// Puts it under each of its names. A running statistic comes with the count of its `batches`.
void add_to_state_dict(const Parameter& parameter, HostTensor tensor, std::int64_t batches,
                       NamedTensors& state_dict);

// Drawn from the distributions that PyTorch uses, and the same wherever the seed is.
// With `zero_gamma`, each residual block starts as its shortcut.
NamedTensors initial_weights(const Graph& network, std::uint64_t seed, bool zero_gamma = false);

// At a bias of zero each class's sigmoid says a half, and a loss that sums over a thousand of them
// starts with a huge gradient. This sets the outputs' bias, if they have one, to -log(classes).
void start_outputs_at_chance(const Graph& network, NamedTensors& weights);

// timm draws the classifiers of EfficientNet and MobileNet by their number of outputs. With few of
// those the first outputs are ten times too large, and their gradients wreck pretrained features.
// This shrinks such weights to the size of torch.nn.Linear's.
void shrink_classifier(const Graph& network, NamedTensors& weights);

}  // namespace convoy
