// The networks without residual sums: simple-cnn, VGG and DenseNet.
#include "compiler/model/families.h"

namespace convoy {
namespace {

constexpr const char* kSimpleCnn = R"(layers = [
  { type = "conv", channels = 32 }, { type = "relu" }, { type = "maxpool" },
  { type = "conv", channels = 64 }, { type = "relu" }, { type = "maxpool" },
  { type = "linear", channels = 128 }, { type = "relu" },
  { type = "linear" },
]
)";

constexpr const char* kVggHead = R"(
[blocks.head]
layers = [
  { type = "avgpool", at_least = 7 },
  { type = "conv", name = "pre_logits.fc1", channels = 4096, size = 7, padding = 0 }, { type = "relu" },
  { type = "conv", name = "pre_logits.fc2", channels = 4096, size = 1 }, { type = "relu" },
  { type = "avgpool", global = true },
  { type = "linear", name = "head.fc" },
]
)";

std::string vgg16_bn() {
  ModelText text;
  int module = 0;  // in timm's one long Sequential
  for (const auto& [convolutions, channels] :
       {std::pair{2, 64}, {2, 128}, {3, 256}, {3, 512}, {3, 512}}) {
    for (int i = 0; i < convolutions; ++i, module += 3) {
      text.add(R"(type = "conv", name = "features.{}", channels = {}, bias = "always")", module,
               channels);
      text.add(R"(type = "norm", name = "features.{}")", module + 1);
      text.add(R"(type = "relu")");
    }
    text.add(R"(type = "maxpool")");
    ++module;
  }
  text.add(R"(type = "head", name = "")");
  return text.finish(R"(init = "vgg")", kVggHead);
}

constexpr const char* kDenseBlocks = R"(
[blocks.stem]
layers = [
  { type = "conv", name = "conv0", channels = 64, size = 7, stride = 2 },
  { type = "norm", name = "norm0" }, { type = "relu" },
  { type = "maxpool", size = 3, stride = 2, padding = 1 },
]

[blocks.dense]
layers = [
  { type = "norm", name = "norm1" }, { type = "relu" }, { type = "conv", channels = 128, size = 1 },
  { type = "norm", name = "norm2" }, { type = "relu" }, { type = "conv", channels = 32, bias = false },
  { type = "concat", from = ["input", "previous"] },
]

[blocks.transition]
layers = [
  { type = "norm", name = "norm" }, { type = "relu" },
  { type = "conv", name = "conv", channels = "$channels", size = 1, bias = false },
  { type = "avgpool" },
]

[blocks.head]
layers = [
  { type = "norm", name = "features.norm5" }, { type = "relu" },
  { type = "avgpool", global = true },
  { type = "linear", name = "classifier" },
]
)";

std::string densenet(const std::vector<int>& depths) {
  ModelText text;
  text.add(R"(type = "stem", name = "features")");
  int channels = 64;
  for (std::size_t stage = 1; stage <= depths.size(); ++stage) {
    const int depth = depths[stage - 1];
    text.add(
        R"(type = "dense", name = "features.denseblock{}.denselayer{{}}", start = 1, repeat = {})",
        stage, depth);
    channels = (channels + 32 * depth) / 2;
    if (stage < depths.size()) {
      text.add(
          R"(type = "transition", name = "features.transition{}", channels = {}, same_rate = true)",
          stage, channels);
    }
  }
  text.add(R"(type = "head", name = "")");
  return text.finish(R"(init = "densenet")", kDenseBlocks);
}

}  // namespace

void add_plain_networks(Zoo& zoo) {
  zoo.push_back({"simple-cnn", [] { return kSimpleCnn; }});
  zoo.push_back({"vgg16_bn", vgg16_bn});
  zoo.push_back({"densenet121", [] { return densenet({6, 12, 24, 16}); }});
}

}  // namespace convoy
