// What a node of a graph computes: its shape, its parameters, and how it is lowered each way.
#pragma once

#include <span>
#include <vector>

#include "base/toml_file.h"
#include "compiler/graph/parameter.h"

namespace convoy {

class Lowering;
struct Tensor;

// One sample's, without padding.
using Shapes = std::span<const Shape>;

// What the graph needs to know of an operator, beyond its shapes.
struct Nature {
  // When it belongs to the block of the node before it, and does not start one.
  enum class Follows : std::uint8_t { never, a_filter, always };

  Follows follows = Follows::never;
  bool filters = false;     // a convolution or a linear layer, or the bias of one
  bool mixes_all = false;   // each output sees all input channels, so these need no padding
  bool by_channel = false;  // it treats all channels alike, and each by itself
  bool drops = false;       // at random, and only in training
  bool averages = false;    // by channel, and with fixed weights
  bool squeezes = false;    // it is the mean over the whole map
  int row_stride = 1;
  int column_stride = 1;
};

class Operator {
 public:
  virtual ~Operator() = default;

  virtual Nature nature() const = 0;
  // Empty if a window does not fit. Inputs that cannot go together are an InputError.
  virtual Shape infer(Shapes inputs) const { return inputs[0]; }
  // Their names are endings for the node's, such as ".weight".
  virtual std::vector<Parameter> parameters(Shapes /*inputs*/) const { return {}; }
  // Its type and keys as in a model file, with every default spelled out.
  virtual toml::table describe() const = 0;

  virtual void forward(Lowering& step) const = 0;
  // The gradient rule: from `dy` to the parameters' gradients, and to the inputs' that are wanted.
  // It must not change `dy`.
  virtual void backward(Lowering& step, const Tensor& dy) const = 0;
};

// One that only a rewrite makes, and so no model file has.
class FusedOperator : public Operator {
 public:
  toml::table describe() const final { return {}; }
};

}  // namespace convoy
