#include "compiler/model/network.h"

#include <algorithm>

#include <utility>
#include "base/error.h"
#include "base/step_data.h"
#include "base/text.h"

namespace convoy {
namespace {

bool trains(const Block& block) {
  return std::ranges::any_of(layers_of(block), &Layer::has_parameters);
}

void require_groups_fit(const Layer& layer, const Shape& input) {
  const auto fits = [&](int channels) {
    return channels % layer.groups == 0 && channels % kChannelGroup == 0;
  };
  if (layer.groups > 1 && !(fits(input.c) && fits(layer.channels))) {
    throw InputError(
        "{} takes {} to {} channels in {} groups; make both counts multiples of the groups and of "
        "{}",
        layer.name, describe_map(input), layer.channels, layer.groups, kChannelGroup);
  }
}

}  // namespace

std::string Network::definition() const {
  const auto window = [](const std::optional<Window>& own) {
    return own ? fmt::format("{}x{}/{}+{}", own->height, own->width, own->stride, own->pad) : "-";
  };
  std::string text = describe_map(image_);
  for (const Block& block : blocks_) {
    const auto* residual = std::get_if<Residual>(&block);
    text += residual != nullptr
                ? fmt::format("\nresidual {} {}", residual->body.size(), residual->relu)
                : "\nlayer";
    for (const Layer& layer : layers_of(block)) {
      text +=
          fmt::format(" ({} {} {} {} {} {} {} {} {} {} {})", layer.name, layer.norm, layer.channels,
                      window(layer.window), layer.groups, layer.has_bias(), layer.relu,
                      window(layer.pool), window(layer.average), layer.dropout, layer.factor);
    }
  }
  return text;
}

std::string describe_map(const Shape& shape) {
  return fmt::format("{}x{}x{}", shape.h, shape.w, shape.c);
}

std::vector<Layer> layers_of(const Block& block) {
  const auto* residual = std::get_if<Residual>(&block);
  if (residual == nullptr) {
    return {std::get<Layer>(block)};
  }
  std::vector<Layer> layers = residual->body;
  if (residual->shortcut) {
    layers.push_back(*residual->shortcut);
  }
  return layers;
}

Network::Network(std::string name, Shape image, ConvInit conv_init)
    : name_(std::move(name)), image_(image), output_(image), conv_init_(conv_init) {}

Shape Network::connect(Layer& layer, Shape input) const {
  layer.input_channels = input.c;
  layer.channels = layer.convolves() ? layer.channels : input.c;
  require_groups_fit(layer, input);
  const auto slide = [&](const Window& given, const std::string& what) {
    const Window window = fitted(given, input);
    const Shape output = window.slide(input, layer.channels);
    if (output.elements() == 0) {
      throw InputError(
          "{}x{} images are too small for {}: {} slides {}x{} over {}; use larger images or "
          "another model",
          image_.h, image_.w, name_, what, window.height, window.width, describe_map(input));
    }
    input = output;
  };
  layer.window = layer.linear ? fitted(kWholeMap, input) : layer.window;
  slide(layer.window, layer.name);
  const std::string pool = layer.convolves() ? "the pool after " + layer.name : "a pool";
  if (layer.pool) {
    if (const Window window = fitted(*layer.pool, input);
        window.height * window.width > kNoWinner) {
      throw InputError("{} covers {}x{} pixels, and a max-pool's limit is {}; pool in two steps",
                       pool, window.height, window.width, kNoWinner);
    }
    slide(*layer.pool, pool);
  }
  if (layer.average) {
    slide(*layer.average, pool);
  }
  return input;
}

void Network::add(Layer layer) {
  const Shape output = connect(layer, output_);
  inputs_.push_back(std::exchange(output_, output));
  blocks_.emplace_back(std::move(layer));
}

void Network::add(Residual residual) {
  const Shape bypass = residual.shortcut ? connect(*residual.shortcut, output_) : output_;
  Shape output = output_;
  for (Layer& layer : residual.body) {
    output = connect(layer, output);
  }
  if (bypass != output) {
    throw InputError(
        "the block's body gives {} and its shortcut {}, which cannot be added; pad the "
        "body's windows so that only strides change the size",
        describe_map(output), describe_map(bypass));
  }
  inputs_.push_back(std::exchange(output_, output));
  blocks_.emplace_back(std::move(residual));
}

std::size_t Network::classifier() const {
  std::size_t index = blocks_.size() - 1;
  while (index > 0 && !trains(blocks_[index])) {
    --index;
  }
  return index;
}

void Network::freeze_through(const std::string& stage) {
  std::vector<std::string> stages;
  std::size_t end = stage == "backbone" ? classifier() : 0;
  for (std::size_t i = 0; i < classifier(); ++i) {
    for (const Layer& layer : layers_of(blocks_[i])) {
      for (const std::string& path : {layer.name, layer.norm}) {
        end = !path.empty() && (path + ".").starts_with(stage + ".") ? i + 1 : end;
        if (const std::string top = path.substr(0, path.find('.'));
            !top.empty() && std::ranges::count(stages, top) == 0) {
          stages.push_back(top);
        }
      }
    }
  }
  if (end == 0) {
    stages.emplace_back("backbone");
    throw InputError(
        "--freeze is '{}', which is no stage of {} before its classifier; choose one of {}",
        printable(stage), name_, join(stages, ", "));
  }
  while (!trains(blocks_[end])) {
    ++end;
  }
  frozen_blocks_ = std::max(frozen_blocks_, end);
}

}  // namespace convoy
