#include "model/zoo.h"

#include "base/error.h"
#include "base/text.h"

namespace convoy {
namespace {

constexpr Window square(int size, int stride) { return {size, size, stride, size / 2}; }

Network simple_cnn(Shape image, int classes) {
  constexpr Window kHalve{.height = 2, .width = 2, .stride = 2};
  Network net("simple-cnn", image, ConvInit::module_default);
  net.add({.name = "conv1", .channels = 32, .window = square(3, 1), .relu = true, .pool = kHalve});
  net.add({.name = "conv2", .channels = 64, .window = square(3, 1), .relu = true, .pool = kHalve});
  net.add({.name = "fc1", .channels = 128, .relu = true, .linear = true});
  net.add({.name = "fc2", .channels = classes, .linear = true});
  return net;
}

struct ResNet {
  std::string name;
  std::vector<int> stages;  // blocks in each
  bool bottleneck = false;
  int width = 64;           // of the stem and the first stage
  bool small_stem = false;  // 3x3 and no max-pool, for images of about 32 px
};

std::vector<ResNet> resnets() {
  const ResNet imagenet[] = {{"resnet18", {2, 2, 2, 2}},
                             {"resnet34", {3, 4, 6, 3}},
                             {"resnet50", {3, 4, 6, 3}, true},
                             {"resnet101", {3, 4, 23, 3}, true},
                             {"resnet152", {3, 8, 36, 3}, true}};
  std::vector<ResNet> all(std::begin(imagenet), std::end(imagenet));
  for (ResNet spec : imagenet) {
    spec.name += "-cifar";
    spec.small_stem = true;
    all.push_back(spec);
  }
  for (const int n : {3, 5, 7, 9, 18}) {
    all.push_back({fmt::format("resnet{}", 6 * n + 2), {n, n, n}, false, 16, true});
  }
  return all;
}

// A bottleneck strides in its 3x3 convolution, as torchvision's does ("ResNet v1.5").
Residual residual_block(const std::string& path, bool bottleneck, int input, int width,
                        int stride) {
  Residual block;
  const auto add = [&](int channels, Window window) {
    const std::size_t number = block.body.size() + 1;
    block.body.push_back({.name = fmt::format("{}.conv{}", path, number),
                          .norm = fmt::format("{}.bn{}", path, number),
                          .channels = channels,
                          .window = window,
                          .relu = true});
  };
  if (bottleneck) {
    add(width, square(1, 1));
    add(width, square(3, stride));
    add(4 * width, square(1, 1));
  } else {
    add(width, square(3, stride));
    add(width, square(3, 1));
  }
  block.body.back().relu = false;
  const int output = block.body.back().channels;
  if (stride != 1 || input != output) {
    block.shortcut = Layer{.name = path + ".downsample.0",
                           .norm = path + ".downsample.1",
                           .channels = output,
                           .window = square(1, stride)};
  }
  return block;
}

Network resnet(const ResNet& spec, Shape image, int classes) {
  Network net(spec.name, image, ConvInit::kaiming_fan_out);
  net.add({.name = "conv1",
           .norm = "bn1",
           .channels = spec.width,
           .window = spec.small_stem ? square(3, 1) : square(7, 2),
           .relu = true,
           .pool = spec.small_stem ? std::nullopt : std::optional(square(3, 2))});
  for (std::size_t stage = 0; stage < spec.stages.size(); ++stage) {
    for (int block = 0; block < spec.stages[stage]; ++block) {
      net.add(residual_block(fmt::format("layer{}.{}", stage + 1, block), spec.bottleneck,
                             net.output().c, spec.width << stage, stage > 0 && block == 0 ? 2 : 1));
    }
  }
  net.add(GlobalAveragePool{});
  net.add({.name = "fc", .channels = classes, .linear = true});
  return net;
}

}  // namespace

std::vector<std::string> model_names() {
  std::vector<std::string> names = {"simple-cnn"};
  for (const ResNet& spec : resnets()) {
    names.push_back(spec.name);
  }
  return names;
}

Network build_model(const std::string& name, Shape image, int classes) {
  if (name == "simple-cnn") {
    return simple_cnn(image, classes);
  }
  for (const ResNet& spec : resnets()) {
    if (spec.name == name) {
      return resnet(spec, image, classes);
    }
  }
  throw InputError("unknown model '{}'; choose one of {}", name, join(model_names(), ", "));
}

}  // namespace convoy
