// MobileNetV2, MobileNetV3 and EfficientNet, which are all stacks of inverted residual blocks.
#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/model/families.h"

namespace convoy {
namespace {

struct Run {
  int stage;
  int blocks;
  int size;
  int stride;
  double expansion;  // a first stage without any has depthwise-separable blocks
  int channels;
  bool gated = false;
  const char* act = nullptr;  // where it is not the network's
};

struct MobileNetwork {
  const char* act;
  int stem;
  std::vector<Run> runs;
  int head;
  int last_conv = 0;  // MobileNetV3 has this, and pools before its head
};

// To the nearest multiple of 8, but never down by more than a tenth.
int rounded_channels(double channels) {
  const int nearest = std::max(static_cast<int>(channels + 4) / 8 * 8, 8);
  return nearest < 0.9 * channels ? nearest + 8 : nearest;
}

std::string block_definition(const std::string& type, const char* act) {
  const bool expands = type.ends_with("inverted");
  constexpr const char* kExpansion = R"(
  { type = "conv", name = "conv_pw", channels = "$inner", size = 1 },
  { type = "norm" }, { type = "$act" },)";
  constexpr const char* kGated = R"(
  { type = "gate", name = "se", squeezed = "$squeezed", channels = "$inner" },)";
  return fmt::format(R"(
[blocks.{}]
type = "residual"
relu = false
shortcut = "none"
defaults = {{ size = 3, stride = 1, act = "{}" }}
layers = [{}
  {{ type = "conv", name = "conv_dw", groups = "depthwise", size = "$size", stride = "$stride" }},
  {{ type = "norm" }}, {{ type = "$act" }},{}
  {{ type = "conv", name = "{}", channels = "$channels", size = 1 }}, {{ type = "norm" }},
]
)",
                     type, act, expands ? kExpansion : "", type.starts_with("gated") ? kGated : "",
                     expands ? "conv_pwl" : "conv_pw");
}

std::string outer_definitions(const MobileNetwork& spec, bool gated) {
  constexpr const char* kLastConv = R"(
# It has no sum, but counts among the blocks for --drop-path.
[blocks.last]
type = "residual"
relu = false
shortcut = "none"
layers = [
  { type = "conv", name = "conv", channels = "$channels", size = 1 },
  { type = "norm" }, { type = "hardswish" },
]

[blocks.head]
layers = [
  { type = "avgpool", global = true },
  { type = "conv", name = "conv_head", channels = "$channels", size = 1 }, { type = "hardswish" },
  { type = "linear", name = "classifier" },
]
)";
  const bool v3 = spec.last_conv > 0;
  const std::string gate = fmt::format(R"(
[blocks.gate]
layers = [
  {{ type = "avgpool", global = true }},
  {{ type = "conv", name = "conv_reduce", channels = "$squeezed", size = 1 }}, {{ type = "{}" }},
  {{ type = "conv", name = "conv_expand", channels = "$channels", size = 1 }}, {{ type = "{}" }},
  {{ type = "multiply", from = ["input", "previous"] }},
]
)",
                                       v3 ? "relu" : "silu", v3 ? "hardsigmoid" : "sigmoid");
  return fmt::format(R"(
[blocks.conv_bn]
defaults = {{ size = 1, stride = 1 }}
layers = [
  {{ type = "conv", name = "$conv", channels = "$channels", size = "$size", stride = "$stride" }},
  {{ type = "norm" }}, {{ type = "{}" }},
]
{}{})",
                     spec.act, gated ? gate : "", v3 ? kLastConv : "");
}

// The keys of a block that has so many channels coming in.
std::string block_keys(const MobileNetwork& spec, const Run& run, int input) {
  const int inner = rounded_channels(input * run.expansion);
  const int squeezed = spec.last_conv > 0 ? rounded_channels(inner / 4.0) : input / 4;
  return (run.gated || run.stage > 0 ? fmt::format(", inner = {}", inner) : "") +
         (run.gated ? fmt::format(", squeezed = {}", squeezed) : "") +
         (run.size != 3 ? fmt::format(", size = {}", run.size) : "") +
         (run.act != nullptr ? fmt::format(R"(, act = "{}")", run.act) : "");
}

std::string mobile_network(const MobileNetwork& spec) {
  ModelText text;
  text.add(
      R"(type = "conv_bn", name = "", conv = "conv_stem", channels = {}, size = 3, stride = 2)",
      spec.stem);
  std::map<std::string, std::string> definitions;
  std::map<int, int> counts;  // of blocks, by stage
  int input = spec.stem;
  for (const Run& run : spec.runs) {
    const std::string type =
        fmt::format("{}{}", run.gated ? "gated_" : "", run.stage > 0 ? "inverted" : "separable");
    definitions[type] = block_definition(type, spec.act);
    text.add_stage(fmt::format(R"(type = "{}", name = "blocks.{}.{{}}", channels = {})", type,
                               run.stage, run.channels),
                   block_keys(spec, run, input) + (run.stride > 1 ? ", stride = 2" : ""),
                   block_keys(spec, run, run.channels), run.blocks, counts[run.stage]);
    counts[run.stage] += run.blocks;
    input = run.channels;
  }
  if (spec.last_conv > 0) {
    text.add(R"(type = "last", name = "blocks.{}.0", channels = {})", counts.size(),
             spec.last_conv);
    text.add(R"(type = "head", name = "", channels = {})", spec.head);
  } else {
    text.add(R"(type = "conv_bn", name = "", conv = "conv_head", channels = {}, same_rate = true)",
             spec.head);
    text.add(R"(type = "avgpool", global = true)");
    text.add(R"(type = "linear", name = "classifier")");
  }
  std::string blocks = outer_definitions(spec, std::ranges::any_of(spec.runs, &Run::gated));
  for (const auto& [type, definition] : definitions) {
    blocks += definition;
  }
  return text.finish("init = \"efficientnet\"\ndrop_path = \"approach\"", blocks);
}

// clang-format off
std::string mobilenet_v2() {
  return mobile_network({"relu6", 32, {
      {0, 1, 3, 1, 1, 16}, {1, 2, 3, 2, 6, 24}, {2, 3, 3, 2, 6, 32}, {3, 4, 3, 2, 6, 64},
      {4, 3, 3, 1, 6, 96}, {5, 3, 3, 2, 6, 160}, {6, 1, 3, 1, 6, 320}}, 1280});
}

std::string mobilenet_v3_small() {
  return mobile_network({"hardswish", 16, {
      {0, 1, 3, 2, 1, 16, true, "relu"},
      {1, 1, 3, 2, 4.5, 24, false, "relu"}, {1, 1, 3, 1, 3.67, 24, false, "relu"},
      {2, 1, 5, 2, 4, 40, true}, {2, 2, 5, 1, 6, 40, true},
      {3, 2, 5, 1, 3, 48, true},
      {4, 3, 5, 2, 6, 96, true}}, 1024, 576});
}

std::string mobilenet_v3_large() {
  return mobile_network({"hardswish", 16, {
      {0, 1, 3, 1, 1, 16, false, "relu"},
      {1, 1, 3, 2, 4, 24, false, "relu"}, {1, 1, 3, 1, 3, 24, false, "relu"},
      {2, 3, 5, 2, 3, 40, true, "relu"},
      {3, 1, 3, 2, 6, 80}, {3, 1, 3, 1, 2.5, 80}, {3, 2, 3, 1, 2.3, 80},
      {4, 2, 3, 1, 6, 112, true},
      {5, 3, 5, 2, 6, 160, true}}, 1280, 960});
}

std::string efficientnet(double width, double depth) {
  std::vector<Run> runs = {
      {0, 1, 3, 1, 1, 16}, {1, 2, 3, 2, 6, 24}, {2, 2, 5, 2, 6, 40}, {3, 3, 3, 2, 6, 80},
      {4, 3, 5, 1, 6, 112}, {5, 4, 5, 2, 6, 192}, {6, 1, 3, 1, 6, 320}};
  // clang-format on
  for (Run& run : runs) {
    run.blocks = static_cast<int>(std::ceil(run.blocks * depth));
    run.channels = rounded_channels(run.channels * width);
    run.gated = true;
  }
  return mobile_network(
      {"silu", rounded_channels(32 * width), runs, rounded_channels(1280 * width)});
}

}  // namespace

void add_mobile_networks(Zoo& zoo) {
  zoo.push_back({"mobilenetv2_100", mobilenet_v2});
  zoo.push_back({"mobilenetv3_small_100", mobilenet_v3_small});
  zoo.push_back({"mobilenetv3_large_100", mobilenet_v3_large});
  constexpr std::pair<double, double> kScales[] = {
      {1, 1}, {1, 1.1}, {1.1, 1.2}, {1.2, 1.4}, {1.4, 1.8}};
  for (int b = 0; const auto& scale : kScales) {
    zoo.push_back({fmt::format("efficientnet_b{}", b++),
                   [scale] { return efficientnet(scale.first, scale.second); }});
  }
}

}  // namespace convoy
