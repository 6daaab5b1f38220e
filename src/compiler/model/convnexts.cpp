// ConvNeXt, in timm's layout.
#include "compiler/model/families.h"

namespace convoy {
namespace {

// The smallest members keep their two wide layers as convolutions, whose tensors have four axes.
constexpr auto kConvNextBlocks = R"(
[blocks.stem]
layers = [
  {{ type = "conv", name = "0", channels = "$channels", size = 4, stride = 4, padding = 0 }},
  {{ type = "layer_norm", name = "1", eps = 1e-6 }},
]

[blocks.next]
type = "residual"
relu = false
layers = [
  {{ type = "conv", name = "conv_dw", groups = "depthwise", size = 7 }},
  {{ type = "layer_norm", name = "norm", eps = 1e-6 }},
  {{ {0}, name = "mlp.fc1", channels = "$inner" }}, {{ type = "gelu" }},
  {{ {0}, name = "mlp.fc2", channels = "$channels" }},
  {{ type = "layer_scale", name = "gamma", initial = 1e-6 }},
]

[blocks.halve]
layers = [
  {{ type = "layer_norm", name = "0", eps = 1e-6 }},
  {{ type = "conv", name = "1", channels = "$channels", size = 2, stride = 2, padding = 0 }},
]

[blocks.head]
layers = [
  {{ type = "avgpool", global = true }},
  {{ type = "layer_norm", name = "norm", eps = 1e-6 }},
  {{ type = "linear", name = "fc" }},
]
)";

std::string convnext(const std::vector<int>& depths, int width, bool convolves = false) {
  ModelText text;
  text.add(R"(type = "stem", name = "stem", channels = {})", width);
  for (int stage = 0; stage < std::ssize(depths); ++stage) {
    const int channels = width << stage;
    if (stage > 0) {
      text.add(R"(type = "halve", name = "stages.{}.downsample", channels = {})", stage, channels);
    }
    text.add(
        R"(type = "next", name = "stages.{}.blocks", channels = {}, inner = {}, repeat = {}{})",
        stage, channels, 4 * channels, depths[stage], stage > 0 ? ", same_rate = true" : "");
  }
  text.add(R"(type = "head", name = "head")");
  return text.finish(
      R"(init = "convnext")",
      fmt::format(kConvNextBlocks, convolves ? R"(type = "conv", size = 1)"
                                             : R"(type = "linear", flatten = false)"));
}

}  // namespace

void add_convnexts(Zoo& zoo) {
  zoo.push_back({"convnext_atto", [] { return convnext({2, 2, 6, 2}, 40, true); }});
  zoo.push_back({"convnext_tiny", [] { return convnext({3, 3, 9, 3}, 96); }});
  zoo.push_back({"convnext_small", [] { return convnext({3, 3, 27, 3}, 96); }});
  zoo.push_back({"convnext_base", [] { return convnext({3, 3, 27, 3}, 128); }});
}

}  // namespace convoy
