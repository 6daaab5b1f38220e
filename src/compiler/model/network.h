// A network as plain data: what it computes and what its parameters are called.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/shape.h"

namespace convoy {

// A pool's window that covers whatever map it is given.
inline constexpr Window kWholeMap{.height = 0, .width = 0};

constexpr Window fitted(const Window& window, const Shape& map) {
  return window.height == 0 ? Window{.height = map.h, .width = map.w} : window;
}

// These stages in this order, each of them optional: a convolution or linear layer, a batch norm or
// else a bias, a ReLU, a max-pool, an average pool, and dropout with a constant factor. A linear
// layer is a convolution whose window is the whole map.
struct Layer {
  std::string name;  // PyTorch's module path, such as "layer1.0.conv1"; empty without a convolution
  std::string norm;  // likewise
  int channels = 0;
  Window window;
  bool relu = false;
  std::optional<Window> pool;
  bool linear = false;
  int groups = 1;
  bool bias = true;  // for a convolution without a norm
  std::optional<Window> average;
  double dropout = 0;
  double factor = 1;
  int input_channels = 0;  // Network::add fills this in, and a linear layer's window

  bool convolves() const { return !name.empty(); }
  bool has_bias() const { return convolves() && bias && norm.empty(); }
  bool has_parameters() const { return convolves() || !norm.empty(); }
  bool ends_in_norm() const {
    return !norm.empty() && !relu && !pool && !average && dropout == 0 && factor == 1;
  }
  const std::string& label() const { return convolves() ? name : norm; }
};

// relu?(body(x) + shortcut(x)).
struct Residual {
  std::vector<Layer> body;
  std::optional<Layer> shortcut;  // absent: the identity
  bool relu = true;
};

using Block = std::variant<Layer, Residual>;

// In the order of PyTorch's state dict.
std::vector<Layer> layers_of(const Block& block);

enum class ConvInit : std::uint8_t {
  module_default,  // torch.nn.Conv2d's own
  kaiming_fan_out  // torchvision's ResNets
};

class Network {
 public:
  // `image` is one sample's shape.
  Network(std::string name, Shape image, ConvInit conv_init);

  // These infer shapes, and throw an InputError that gives them if they do not fit.
  void add(Layer layer);
  void add(Residual residual);
  // Keeps the blocks up to and including this stage, such as "layer2", from training. "backbone"
  // is all but the classifier.
  void freeze_through(const std::string& stage);

  const std::string& name() const { return name_; }
  const Shape& image() const { return image_; }
  const Shape& output() const { return output_; }
  int classes() const { return output_.c; }
  ConvInit conv_init() const { return conv_init_; }
  const std::vector<Block>& blocks() const { return blocks_; }
  // How many of the first blocks do not train.
  std::size_t frozen_blocks() const { return frozen_blocks_; }
  // The last block with parameters.
  std::size_t classifier() const;
  // What the classifier takes in, for one sample.
  const Shape& features() const { return inputs_[classifier()]; }

  // Every layer and its settings as text, which changes whenever what the network computes does.
  std::string definition() const;

  // What `layer` would make of `input`. It fills in what the layer leaves to the input.
  Shape connect(Layer& layer, Shape input) const;

 private:
  std::string name_;
  Shape image_;
  Shape output_;
  ConvInit conv_init_;
  std::vector<Block> blocks_;
  std::vector<Shape> inputs_;  // by block
  std::size_t frozen_blocks_ = 0;
};

// "32x32x3": height, width and channels.
std::string describe_map(const Shape& shape);

}  // namespace convoy
