// A network as plain data: what it computes and what its parameters are called.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/shape.h"

namespace convoy {

// A convolution or linear layer with what follows it: a batch norm or else a bias, then perhaps a
// ReLU, then perhaps a max-pool. A linear layer is a convolution whose window is the whole map.
struct Layer {
  std::string name;  // PyTorch's module path, such as "layer1.0.conv1"
  std::string norm;  // likewise; empty for a layer with a bias
  int channels = 0;
  Window window;
  bool relu = false;
  std::optional<Window> pool;
  bool linear = false;
  int input_channels = 0;  // Network::add fills this in, and a linear layer's window
};

// relu(body(x) + shortcut(x)). The body's last layer and the shortcut have a norm and no pool.
struct Residual {
  std::vector<Layer> body;
  std::optional<Layer> shortcut;  // absent: the identity
};

struct GlobalAveragePool {};

using Block = std::variant<Layer, Residual, GlobalAveragePool>;

enum class ConvInit : std::uint8_t {
  module_default,  // torch.nn.Conv2d's own
  kaiming_fan_out  // torchvision's ResNets
};

class Network {
 public:
  // `image` is one sample's shape.
  Network(std::string name, Shape image, ConvInit conv_init);

  // These infer shapes, and refuse images that are too small.
  void add(Layer layer);
  void add(Residual residual);
  void add(GlobalAveragePool pool);

  const std::string& name() const { return name_; }
  const Shape& image() const { return image_; }
  const Shape& output() const { return output_; }
  int classes() const { return output_.c; }
  ConvInit conv_init() const { return conv_init_; }
  const std::vector<Block>& blocks() const { return blocks_; }
  // In the order of PyTorch's state dict.
  std::vector<Layer> layers() const;

 private:
  Shape connect(Layer& layer, const Shape& input) const;

  std::string name_;
  Shape image_;
  Shape output_;
  ConvInit conv_init_;
  std::vector<Block> blocks_;
};

}  // namespace convoy
