#include "cli/model_options.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "cli/image_options.h"

namespace convoy {

OptionGroup model_options() {
  using enum ValueKind;
  return {"Model",
          {{"model", text, "NAME",
            "simple-cnn; resnet18, 34, 50, 101, 152; the same with -cifar; resnet20, 32, 44, 56, "
            "110; resnext50_32x4d; wide_resnet50_2; or a .toml file"},
           {"init", text, "FILE",
            "start from these safetensors weights, with their model and preprocessing"},
           {"freeze", text, "STAGE",
            "train nothing up to and including this stage, such as layer2; backbone leaves only "
            "the classifier"},
           {"zero-gamma", flag, "", "start each residual block's last norm at zero"},
           {"dropout", number, "P", "before the classifier", "0"},
           {"label-smoothing", number, "X", "the part of a target that all classes share", "0"},
           {"class-weights", text, "balanced|X,...", "how much each class counts in the loss"}}};
}

WeightsFile load_weights(World& world, const Options& options, const std::string& name) {
  WeightsSource source;
  together(world, [&] {
    source = world.is_root() ? WeightsSource::read(options.path(name)) : WeightsSource{};
  });
  source.path = world.gather(source.path).front();
  source.config = world.gather(source.config).front();
  share_bytes(world, source.bytes);
  WeightsFile file;
  together(world, [&] { file = WeightsFile::parse(source); });
  return file;
}

ModelSpec read_model(Options& options, const ModelSpec* known) {
  ModelSpec model;
  if (known != nullptr && !options.given("model")) {
    model = *known;
  } else {
    const bool is_file = is_model_file(options.text("model"));
    model = ModelSpec::named(is_file ? options.path("model").string() : options.text("model"));
  }
  const bool is_ours = is_model_file(model.name) && options.given("model");
  options.resolve("model", is_ours ? std::filesystem::absolute(model.name).string() : model.name);
  model.dropout = options.number("dropout", kBelowOne);
  model.frozen = split(options.text_or("freeze", ""), ", ");
  return model;
}

void inherit_preprocessing(Options& options, const WeightsFile& weights, const Shape& stored,
                           Augmentation augmentation) {
  const Framing& framing = weights.card.framing;
  const Normalisation& normalisation = weights.card.normalisation;
  const auto inherit = [&](const char* name, const auto& value) {
    options.inherit(name, fmt::format("{}", value), weights.path);
  };
  // Only a guess at the channels of an unknown model must not change the data's.
  const bool knows_channels = !weights.card.assumed || !weights.card.model.name.empty();
  if (knows_channels && framing.image.c != stored.c) {
    inherit("channels", framing.image.c);
  }
  const Sizing asked = read_sizing(options);
  if ((asked.channels > 0 ? asked.channels : stored.c) == framing.image.c) {
    inherit("mean", fmt::format("{}", fmt::join(normalisation.mean, ",")));
    inherit("std", fmt::format("{}", fmt::join(normalisation.std, ",")));
  }
  inherit("interpolation", interpolation_names()[static_cast<int>(framing.interpolation)]);

  if (stored.h > 0 && asked.size == 0 && augmentation != Augmentation::imagenet) {
    return;
  }
  const int own = std::max(framing.image.h, framing.image.w);
  const int size = asked.size > 0 ? asked.size : own;
  inherit("image-size", size);
  const int evaluated = asked.evaluation_size > 0 ? asked.evaluation_size : size;
  const bool keeps_size =
      evaluated == stored.h && evaluated == stored.w && augmentation != Augmentation::imagenet;
  if (framing.short_side > 0 && !keeps_size) {
    inherit("eval-resize", evaluated * framing.short_side / own);
  }
}

}  // namespace convoy
