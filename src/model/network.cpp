#include "model/network.h"

#include "base/error.h"

namespace convoy {

Network::Network(std::string name, Shape image, ConvInit conv_init)
    : name_(std::move(name)), image_(image), output_(image), conv_init_(conv_init) {}

Shape Network::connect(Layer& layer, const Shape& input) const {
  layer.input_channels = input.c;
  if (layer.linear) {
    layer.window = {.height = input.h, .width = input.w};
  }
  Shape output = layer.window.slide(input, layer.channels);
  if (layer.pool) {
    output = layer.pool->slide(output, layer.channels);
  }
  if (output.elements() == 0) {
    throw InputError(
        "{}x{} images are too small for {}: nothing is left after {}; use larger images or "
        "another model",
        image_.h, image_.w, name_, layer.name);
  }
  return output;
}

void Network::add(Layer layer) {
  output_ = connect(layer, output_);
  blocks_.emplace_back(std::move(layer));
}

void Network::add(Residual residual) {
  const Shape bypass = residual.shortcut ? connect(*residual.shortcut, output_) : output_;
  for (Layer& layer : residual.body) {
    output_ = connect(layer, output_);
  }
  if (bypass != output_) {
    throw Error("{}: the shortcut around {} has another shape than the body", name_,
                residual.body.front().name);
  }
  blocks_.emplace_back(std::move(residual));
}

void Network::add(GlobalAveragePool pool) {
  output_ = {.c = output_.c};
  blocks_.emplace_back(pool);
}

std::vector<Layer> Network::layers() const {
  std::vector<Layer> layers;
  for (const Block& block : blocks_) {
    if (const auto* layer = std::get_if<Layer>(&block)) {
      layers.push_back(*layer);
    } else if (const auto* residual = std::get_if<Residual>(&block)) {
      layers.insert(layers.end(), residual->body.begin(), residual->body.end());
      if (residual->shortcut) {
        layers.push_back(*residual->shortcut);
      }
    }
  }
  return layers;
}

}  // namespace convoy
