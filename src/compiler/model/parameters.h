// A network's parameters and buffers under PyTorch's names, and their initial values.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/safetensors.h"
#include "compiler/model/network.h"

namespace convoy {

enum class Role : std::uint8_t {
  filter,     // the weight of a convolution or linear layer
  vector,     // a bias, or a norm's weight or bias
  statistic,  // a norm's running mean or variance
};

struct Distribution {
  enum class Kind : std::uint8_t { constant, uniform, normal };
  Kind kind = Kind::constant;
  double scale = 0;  // the value, the bound either side of zero, or the deviation
};

struct Parameter {
  std::string name;
  Role role = Role::vector;
  Shape shape;                     // KRSC for a filter, else channels alone; without padding
  std::vector<std::int64_t> dims;  // as PyTorch has them, with elements in K, C, R, S order
  Distribution initial;
  bool grouped = false;  // a filter that sees a part of the input channels
  bool frozen = false;
  bool classifies = false;   // it belongs to the last block with parameters
  bool ends_branch = false;  // the weight of the last norm in a residual block's body
};

// In the order of PyTorch's state dict.
std::vector<Parameter> parameters_of(const Network& network);

// Trainable elements, which leaves out the statistics.
std::int64_t count_parameters(const Network& network);

// Drawn from the distributions that PyTorch uses, and the same wherever the seed is.
// With `zero_gamma`, each residual block starts as its shortcut.
NamedTensors initial_weights(const Network& network, std::uint64_t seed, bool zero_gamma = false);

}  // namespace convoy
