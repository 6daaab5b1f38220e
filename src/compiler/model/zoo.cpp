#include "compiler/model/zoo.h"

#include "base/error.h"
#include "base/text.h"
#include "base/toml_file.h"
#include "compiler/model/description.h"

namespace convoy {
namespace {

constexpr Window square(int size, int stride) { return {size, size, stride, size / 2}; }

Network simple_cnn(Shape image, int classes) {
  constexpr Window kHalve{.height = 2, .width = 2, .stride = 2};
  Network net("simple-cnn", image, ConvInit::module_default);
  net.add(
      Layer{.name = "conv1", .channels = 32, .window = square(3, 1), .relu = true, .pool = kHalve});
  net.add(
      Layer{.name = "conv2", .channels = 64, .window = square(3, 1), .relu = true, .pool = kHalve});
  net.add(Layer{.name = "fc1", .channels = 128, .relu = true, .linear = true});
  net.add(Layer{.name = "fc2", .channels = classes, .linear = true});
  return net;
}

struct ResNet {
  std::string name;
  std::vector<int> stages;  // blocks in each
  bool bottleneck = false;
  int width = 64;           // of the stem and the first stage
  bool small_stem = false;  // 3x3 and no max-pool, for images of about 32 px
  int groups = 1;           // of a bottleneck's 3x3 convolution
  int widening = 1;         // of a bottleneck's inner channels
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
  all.push_back({.name = "resnext50_32x4d",
                 .stages = {3, 4, 6, 3},
                 .bottleneck = true,
                 .groups = 32,
                 .widening = 2});
  all.push_back(
      {.name = "wide_resnet50_2", .stages = {3, 4, 6, 3}, .bottleneck = true, .widening = 2});
  for (const int n : {3, 5, 7, 9, 18}) {
    all.push_back({fmt::format("resnet{}", 6 * n + 2), {n, n, n}, false, 16, true});
  }
  return all;
}

// A bottleneck strides in its 3x3 convolution, as torchvision's does ("ResNet v1.5").
Residual residual_block(const std::string& path, const ResNet& spec, int input, int width,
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
  if (spec.bottleneck) {
    add(spec.widening * width, square(1, 1));
    add(spec.widening * width, square(3, stride));
    block.body.back().groups = spec.groups;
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
  net.add(Layer{.name = "conv1",
                .norm = "bn1",
                .channels = spec.width,
                .window = spec.small_stem ? square(3, 1) : square(7, 2),
                .relu = true,
                .pool = spec.small_stem ? std::nullopt : std::optional(square(3, 2))});
  for (std::size_t stage = 0; stage < spec.stages.size(); ++stage) {
    for (int block = 0; block < spec.stages[stage]; ++block) {
      net.add(residual_block(fmt::format("layer{}.{}", stage + 1, block), spec, net.output().c,
                             spec.width << stage, stage > 0 && block == 0 ? 2 : 1));
    }
  }
  net.add(Layer{.average = kWholeMap});
  net.add(Layer{.name = "fc", .channels = classes, .linear = true});
  return net;
}

Network with_dropout(const Network& plain, double probability) {
  if (plain.classifier() == 0) {
    throw InputError("{} has nothing before its classifier; leave out --dropout", plain.name());
  }
  Network net(plain.name(), plain.image(), plain.conv_init());
  for (std::size_t i = 0; i < plain.blocks().size(); ++i) {
    if (i == plain.classifier()) {
      net.add(Layer{.dropout = probability});
    }
    std::visit([&](const auto& block) { net.add(block); }, plain.blocks()[i]);
  }
  return net;
}

}  // namespace

bool is_model_file(const std::string& name) { return lower_case(name).ends_with(".toml"); }

ModelSpec ModelSpec::named(const std::string& name) {
  if (is_model_file(name)) {
    return {name, read_toml_text(name)};
  }
  if (name == "resnext50") {
    return {"resnext50_32x4d"};
  }
  return {name == "wide-resnet50" || name == "wide_resnet50" ? "wide_resnet50_2" : name};
}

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
  throw InputError("unknown model '{}'; choose one of {}, or a .toml file", name,
                   join(model_names(), ", "));
}

Network build_network(const ModelSpec& spec, Shape image, int classes) {
  Network net = is_model_file(spec.name)
                    ? read_description(spec.description, spec.name, image, classes)
                    : build_model(spec.name, image, classes);
  if (spec.dropout > 0) {
    net = with_dropout(net, spec.dropout);
  }
  for (const std::string& stage : spec.frozen) {
    net.freeze_through(stage);
  }
  return net;
}

}  // namespace convoy
