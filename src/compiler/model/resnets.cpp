// ResNets as torchvision and timm have them, and RegNets. A bottleneck strides in its 3x3
// convolution ("ResNet v1.5").
#include <algorithm>
#include <array>

#include "compiler/model/families.h"

namespace convoy {
namespace {

struct ResNet {
  std::string name;
  std::vector<int> stages;  // blocks in each
  bool bottleneck = false;
  int width = 64;                                                // of the stem and the first stage
  enum class Stem : std::uint8_t { large, small, deep } stem{};  // small is for about 32 px
  int groups = 1;    // of a bottleneck's 3x3 convolution
  int widening = 1;  // of a bottleneck's inner channels
  bool gates = false;
  bool zero_gamma = false;
};

// By ResNet::Stem.
constexpr const char* kStems[] = {R"(
  { type = "conv", channels = "$channels", size = 7, stride = 2 }, { type = "norm" }, { type = "relu" },
  { type = "maxpool", size = 3, stride = 2, padding = 1 },)",
                                  R"(
  { type = "conv", channels = "$channels" }, { type = "norm" }, { type = "relu" },)",
                                  R"(
  { type = "conv", name = "conv1.0", channels = 32, stride = 2 },
  { type = "norm", name = "conv1.1" }, { type = "relu" },
  { type = "conv", name = "conv1.3", channels = 32 },
  { type = "norm", name = "conv1.4" }, { type = "relu" },
  { type = "conv", name = "conv1.6", channels = "$channels" },
  { type = "norm", name = "bn1" }, { type = "relu" },
  { type = "maxpool", size = 3, stride = 2, padding = 1 },)"};

constexpr const char* kBasicBlock = R"(
[blocks.basic]
type = "residual"
defaults = { stride = 1 }
layers = [
  { type = "conv", channels = "$channels", stride = "$stride" },
  { type = "norm" }, { type = "relu" },
  { type = "conv", channels = "$channels" }, { type = "norm" },
]
)";

constexpr const char* kGate = R"(
[blocks.gate]
layers = [
  { type = "avgpool", global = true },
  { type = "conv", name = "fc1", channels = "$squeezed", size = 1 }, { type = "relu" },
  { type = "conv", name = "fc2", channels = "$channels", size = 1 }, { type = "sigmoid" },
  { type = "multiply", from = ["input", "previous"] },
]
)";

std::string bottleneck_block(const ResNet& spec) {
  constexpr const char* kGated = R"(
  { type = "gate", name = "se", squeezed = "$squeezed", channels = "$channels" },)";
  constexpr const char* kPooledShortcut = R"(shortcut = [
  { type = "avgpool", size = "$stride", ceil = true, count_padding = false },
  { type = "conv", name = "downsample.1", channels = "$channels", size = 1 },
  { type = "norm", name = "downsample.2" },
]
)";
  return fmt::format(R"(
[blocks.bottleneck]
type = "residual"
defaults = {{ stride = 1 }}
layers = [
  {{ type = "conv", channels = "$inner", size = 1 }}, {{ type = "norm" }}, {{ type = "relu" }},
  {{ type = "conv", channels = "$inner", stride = "$stride", groups = {} }},
  {{ type = "norm" }}, {{ type = "relu" }},
  {{ type = "conv", channels = "$channels", size = 1 }}, {{ type = "norm"{} }},{}
]
{}{})",
                     spec.groups, spec.zero_gamma ? ", initial = 0" : "", spec.gates ? kGated : "",
                     spec.stem == ResNet::Stem::deep ? kPooledShortcut : "",
                     spec.gates ? kGate : "");
}

std::string resnet(const ResNet& spec) {
  ModelText text;
  text.add(R"(type = "stem", name = "", channels = {})", spec.width);
  for (std::size_t stage = 0; stage < spec.stages.size(); ++stage) {
    const int width = spec.width << stage;
    std::string keys = fmt::format(R"(type = "{}", name = "layer{}.{{}}", channels = {})",
                                   spec.bottleneck ? "bottleneck" : "basic", stage + 1,
                                   spec.bottleneck ? 4 * width : width);
    keys += spec.bottleneck ? fmt::format(", inner = {}", spec.widening * width) : "";
    keys += spec.gates ? fmt::format(", squeezed = {}", width / 4) : "";
    text.add_stage(keys, stage > 0 ? ", stride = 2" : "", "", spec.stages[stage]);
  }
  text.add(R"(type = "avgpool", global = true)");
  text.add(R"(type = "linear", name = "fc")");
  return text.finish(
      R"(init = "kaiming")",
      fmt::format("\n[blocks.stem]\nlayers = [{}\n]\n{}", kStems[static_cast<int>(spec.stem)],
                  spec.bottleneck ? bottleneck_block(spec) : kBasicBlock));
}

constexpr const char* kRegNetBlocks = R"(
[blocks.conv_bn]
defaults = { size = 1, stride = 1, groups = 1, initial = 1 }
layers = [
  { type = "conv", name = "conv", channels = "$channels", size = "$size", stride = "$stride", groups = "$groups" },
  { type = "norm", name = "bn", initial = "$initial" },
]

[blocks.stem]
layers = [{ type = "conv_bn", name = "stem", channels = 32, size = 3, stride = 2 }, { type = "relu" }]

[blocks.y]
type = "residual"
defaults = { stride = 1 }
layers = [
  { type = "conv_bn", name = "conv1", channels = "$channels" }, { type = "relu" },
  { type = "conv_bn", name = "conv2", channels = "$channels", size = 3, stride = "$stride", groups = "$groups" },
  { type = "relu" },
  { type = "gate", name = "se", squeezed = "$squeezed", channels = "$channels" },
  { type = "conv_bn", name = "conv3", channels = "$channels", initial = 0 },
]
shortcut = [{ type = "conv_bn", name = "downsample", channels = "$channels", stride = "$stride" }]
)";

// A gate squeezes to a quarter of its block's input.
std::string regnet_y(std::array<int, 4> depths, std::array<int, 4> widths, int group_width) {
  const auto squeezed = [](int input) { return fmt::format(", squeezed = {}", input / 4); };
  ModelText text;
  text.add(R"(type = "stem", name = "")");
  for (std::size_t stage = 0; stage < depths.size(); ++stage) {
    const int width = widths.at(stage);
    text.add_stage(fmt::format(R"(type = "y", name = "s{}.b{{}}", channels = {}, groups = {})",
                               stage + 1, width, width / group_width),
                   squeezed(stage == 0 ? 32 : widths.at(stage - 1)) + ", stride = 2",
                   squeezed(width), depths.at(stage), 1);
  }
  text.add(R"(type = "avgpool", global = true)");
  text.add(R"(type = "linear", name = "head.fc")");
  return text.finish(R"(init = "regnet")", std::string(kRegNetBlocks) + kGate);
}

}  // namespace

void add_resnets(Zoo& zoo) {
  const auto add = [&](const ResNet& spec) {
    zoo.push_back({spec.name, [spec] { return resnet(spec); }});
  };
  const std::vector<int> fifty = {3, 4, 6, 3};
  const ResNet imagenet[] = {{"resnet18", {2, 2, 2, 2}},
                             {"resnet34", fifty},
                             {"resnet50", fifty, true},
                             {"resnet101", {3, 4, 23, 3}, true},
                             {"resnet152", {3, 8, 36, 3}, true}};
  std::ranges::for_each(imagenet, add);
  for (ResNet spec : imagenet) {
    spec.name += "-cifar";
    spec.stem = ResNet::Stem::small;
    add(spec);
  }
  add({.name = "resnext50_32x4d",
       .stages = fifty,
       .bottleneck = true,
       .groups = 32,
       .widening = 2});
  add({.name = "wide_resnet50_2", .stages = fifty, .bottleneck = true, .widening = 2});
  for (const int n : {3, 5, 7, 9, 18}) {
    add({fmt::format("resnet{}", 6 * n + 2), {n, n, n}, false, 16, ResNet::Stem::small});
  }
  add({.name = "resnet50d",
       .stages = fifty,
       .bottleneck = true,
       .stem = ResNet::Stem::deep,
       .zero_gamma = true});
  add({.name = "seresnet50",
       .stages = fifty,
       .bottleneck = true,
       .gates = true,
       .zero_gamma = true});
  zoo.push_back({"regnety_008", [] { return regnet_y({1, 3, 8, 2}, {64, 128, 320, 768}, 16); }});
  zoo.push_back({"regnety_032", [] { return regnet_y({2, 5, 13, 1}, {72, 216, 576, 1512}, 24); }});
}

}  // namespace convoy
