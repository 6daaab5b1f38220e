#include "run/weights/model_card.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "base/unicode.h"

namespace convoy {
namespace {

constexpr int kWeightsFormat = 1;

Shape from_chw(const nlohmann::json& dims) {
  return {1, dims.at(1).get<int>(), dims.at(2).get<int>(), dims.at(0).get<int>()};
}

ModelCard checked(ModelCard card) {
  const auto& [mean, std] = card.normalisation;
  const Shape& image = card.transform.image;
  const int short_side = card.transform.short_side;
  if (!is_supported_image(image.h, image.w, image.c) || short_side > kLargestSide ||
      (short_side != 0 && short_side < std::min(image.h, image.w)) || std::ssize(mean) != image.c ||
      std::ssize(std) != image.c || std::ranges::min(std) <= 0) {
    throw Damage("its image size, mean and std do not fit together");
  }
  return card;
}

template <class Enum, std::size_t kCount>
Enum one_called(const std::string& name, const std::array<const char*, kCount>& names,
                const char* what) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw Damage("its {} is '{}', which only a newer Convoy knows", what, printable(name));
  }
  return static_cast<Enum>(found - names.begin());
}

Objective objective_in(Metadata metadata, std::size_t outputs) {
  const auto task =
      one_called<Task>(metadata.try_emplace("task", "classes").first->second, kTaskNames, "task");
  Objective objective{task, {usual_loss(task)}};
  if (metadata.contains("loss")) {
    const auto loss = nlohmann::json::parse(metadata["loss"]);
    objective.loss = {one_called<LossKind>(loss.at("name"), kLossNames, "loss"), loss.at("gamma"),
                      loss.at("alpha"), loss.at("delta"), loss.value("sum", false)};
  }
  auto& [mean, std] = objective.scale;
  if (task == Task::regression) {
    nlohmann::json::parse(metadata["target_mean"]).get_to(mean);
    nlohmann::json::parse(metadata["target_std"]).get_to(std);
  }
  if (!suits(objective.loss.kind, task) ||
      (task == Task::regression && (outputs == 0 || mean.size() != outputs ||
                                    std.size() != outputs || std::ranges::min(std) <= 0))) {
    throw Damage("its task, loss and targets do not fit together");
  }
  return objective;
}

// Classes and cross-entropy go without saying.
void add_objective(const Objective& objective, Metadata& metadata) {
  const auto& [task, loss, scale] = objective;
  if (task != Task::classes) {
    metadata["task"] = name_of(task);
  }
  if (loss != Loss()) {
    metadata["loss"] = as_json({{"name", name_of(loss.kind)},
                                {"gamma", loss.gamma},
                                {"alpha", loss.alpha},
                                {"delta", loss.delta},
                                {"sum", loss.sums}});
  }
  if (task == Task::regression) {
    metadata["target_mean"] = as_json(scale.mean);
    metadata["target_std"] = as_json(scale.std);
  }
}

}  // namespace

ModelCard ModelCard::imagenet(int channels) {
  const Normalisation colour{{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}};
  const Normalisation grey{std::vector(channels, 0.449), std::vector(channels, 0.226)};
  return {.transform = {{1, kUsualSize, kUsualSize, channels}, kUsualShortSide},
          .normalisation = channels == 3 ? colour : grey,
          .assumed = true};
}

ModelCard ModelCard::from_metadata(const Metadata& metadata) {
  const auto text = [&](const char* key, const char* fallback = "") {
    return metadata.contains(key) ? metadata.at(key) : fallback;
  };
  if (parse_number<int>(text("convoy_format")).value_or(0) > kWeightsFormat) {
    throw Damage("it has format {}, and this Convoy reads up to format {}", text("convoy_format"),
                 kWeightsFormat);
  }
  try {
    const auto json = [&](const char* key) { return nlohmann::json::parse(text(key)); };
    const ModelSpec model{text("model"), text("model_toml")};
    const Shape image = from_chw(json("image_shape"));
    const bool captured = metadata.contains("captured");
    const bool normalises = !captured || metadata.contains("mean");
    return checked(
        {.model = model,
         .classes = json("classes"),
         .transform = {.image = image,
                       .short_side = parse_number<int>(text("short_side")).value_or(0),
                       .fit =
                           one_called<ResizeMode>(text("resize", "crop"), kResizeNames, "resize"),
                       .interpolation = interpolation_called(text("interpolation", "bilinear"))},
         .normalisation = normalises
                              ? Normalisation{json("mean"), json("std")}
                              : imagenet(std::clamp(image.c, 1, kMostChannels)).normalisation,
         .pixels = captured ? PixelFormat()
                   : metadata.contains("pixels")
                       ? PixelFormat::from_json(text("pixels"))
                       : PixelFormat{Viewing::of_format_1(text("exif") == "apply")},
         .objective = captured ? std::nullopt
                               : std::optional(objective_in(metadata, json("classes").size())),
         .fold = text("fold"),
         .folds_checksum = text("folds_checksum"),
         .knows_pixels = !captured,
         .captured = captured,
         .knows_normalisation = normalises});
  } catch (const nlohmann::json::exception&) {
    throw Damage("its metadata cannot be read");
  }
}

void ModelCard::fit_to_stem(int channels) {
  knows_channels = channels > 0 || !assumed;
  transform.image.c = channels = channels > 0 ? channels : transform.image.c;
  if (assumed) {
    normalisation = imagenet(channels).normalisation;
  }
  normalisation.mean = spread_over(channels, normalisation.mean);
  normalisation.std = spread_over(channels, normalisation.std);
  *this = checked(*this);
}

Metadata ModelCard::as_metadata() const {
  const Shape& image = transform.image;
  Metadata metadata = {
      {"format", "pt"},
      {"convoy_format", std::to_string(kWeightsFormat)},
      {"model", as_utf8(Path(model.name).filename().string())},
      {"classes", as_json(classes)},
      {"short_side", std::to_string(transform.short_side)},
      {"interpolation", interpolation_names()[static_cast<int>(transform.interpolation)]},
      {"exif", pixels.viewing.upright ? "apply" : "ignore"},
      {"image_shape", as_json({image.c, image.h, image.w})},
      {"mean", as_json(normalisation.mean)},
      {"std", as_json(normalisation.std)}};
  if (pixels != PixelFormat{Viewing::of_format_1(pixels.viewing.upright)}) {
    metadata["pixels"] = pixels.as_json();
  }
  if (transform.fit != ResizeMode::crop) {
    metadata["resize"] = kResizeNames[static_cast<int>(transform.fit)];
  }
  if (!fold.empty()) {
    metadata["fold"] = fold;
    metadata["folds_checksum"] = folds_checksum;
  }
  add_objective(objective.value_or(Objective()), metadata);
  if (!model.description.empty()) {
    metadata["model_toml"] = model.description;
  }
  return metadata;
}

Interpolation interpolation_called(const std::string& name) {
  const std::vector<std::string> names = interpolation_names();
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw Damage("its interpolation is '{}', and Convoy has {}", printable(name),
                 join(names, " and "));
  }
  return static_cast<Interpolation>(found - names.begin());
}

std::vector<double> spread_over(int channels, const std::vector<double>& values) {
  const double mean =
      std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
  return std::ssize(values) == channels ? values : std::vector(channels, mean);
}

bool are_named(const std::vector<std::string>& classes) {
  std::size_t index = 0;
  return std::ranges::any_of(
      classes, [&](const std::string& name) { return name != std::to_string(index++); });
}

}  // namespace convoy
