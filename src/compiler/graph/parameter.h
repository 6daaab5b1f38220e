// One of a network's named tensors.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/shape.h"

namespace convoy {

enum class Role : std::uint8_t {
  filter,     // the weight of a convolution or linear layer
  vector,     // a value for each channel: a bias, a norm's weight or bias, a layer scale
  statistic,  // a norm's running mean or variance
};

struct Distribution {
  enum class Kind : std::uint8_t { constant, uniform, normal };
  Kind kind = Kind::constant;
  double scale = 0;  // the value, the bound either side of zero, or the deviation

  static Distribution constant(double value) { return {Kind::constant, value}; }
};

struct Parameter {
  std::string name;
  Role role = Role::vector;
  Shape shape;                     // KRSC for a filter, else channels alone; without padding
  std::vector<std::int64_t> dims;  // as PyTorch has them, with elements in K, C, R, S order
  Distribution initial;
  int groups = 1;  // of a filter

  // The graph fills in the rest.
  bool takes_bare_image = false;  // a filter on an image that need not be padded
  bool is_stem = false;           // an ungrouped convolution's filter on the image's channels
  bool frozen = false;
  bool classifies = false;   // it belongs to the last block with a filter, or to a layer after it
  bool ends_branch = false;  // the weight of the last norm in a residual block's body
  int layers_above = 0;      // for --layer-decay
  // What the nodes that take it call it. Several share it, and with none it is only carried along.
  std::vector<std::string> uses;
  std::vector<std::string> aliases;  // under which it is saved too
  std::vector<double> values;        // of a constant, which is not saved; one stands for all
  bool is_fixed = false;             // frozen, although backward may work out its gradient

  static Parameter by_channel(std::string name, int channels, Distribution initial,
                              Role role = Role::vector) {
    return {std::move(name), role, {.c = channels}, {channels}, initial};
  }
};

// What a model file's [tensors] says of one.
struct TensorNote {
  std::string name;  // in the state dict
  std::optional<std::vector<std::int64_t>> dims;
  std::vector<std::string> aliases;
  std::vector<double> values;
  bool frozen = false;
  bool unused = false;

  bool trains() const { return !frozen && !unused && values.empty(); }
};
using TensorNotes = std::map<std::string, TensorNote>;

}  // namespace convoy
