#include "run/weights/foreign_config.h"

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace convoy {
namespace {

using Json = nlohmann::json;
using Numbers = std::vector<double>;

bool has(const Json& object, const std::string& key) {
  return object.contains(key) && !object[key].is_null();
}

template <class T>
T field(const Json& object, const std::string& key, const T& otherwise) try {
  return has(object, key) ? object[key].get<T>() : otherwise;
} catch (const Json::exception&) {
  throw Damage("its {} has a value of the wrong kind", key);
}

int count_field(const Json& value, const std::string& key, int most) {
  if (!value.is_number_integer() || value < 0 || value > most) {
    throw Damage("its {} is no whole number from 0 to {}", key, most);
  }
  return value;
}

std::string quoted_field(const Json& object, const std::string& key) {
  constexpr std::size_t kLongest = 100;
  return printable(fmt::format("{} {}", key, as_json(object[key])).substr(0, kLongest));
}

// Null unless the text is an object. Copying or printing a deep one would overflow the stack.
Json object_in(const std::string& text, const char* file) {
  constexpr int kDeepest = 32;
  const auto limit = [&](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) {
    return depth <= kDeepest ? true : throw Damage("{} nests too deeply", file);
  };
  const Json json = Json::parse(text.empty() ? "null" : text, limit, false);
  if (json.is_discarded()) {
    throw Damage("{} is not JSON", file);
  }
  return json.is_object() ? json : Json();
}

void read_labels(const Json& object, const std::string& key, ForeignConfig& config) {
  if (!has(object, key) || !object[key].is_structured() || !config.labels.empty()) {
    return;
  }
  config.labels_field = key;
  for (const auto& [index, name] : object[key].items()) {
    const std::optional<int> output = parse_number<int>(index);
    if (!output || *output < 0 || name.is_structured()) {
      throw Damage("its {} are not names by the number of their output", key);
    }
    config.labels[*output] = name.is_string() ? name.get<std::string>() : as_json(name);
  }
}

// One value stands for all channels.
void set_normalisation(const Json& object, const char* key, Numbers& values, int channels) {
  const bool is_number = has(object, key) && object[key].is_number();
  values = is_number ? Numbers{object[key].get<double>()} : field(object, key, values);
  if (values.empty() ||
      (values.size() != 1 && values.size() != 3 && std::ssize(values) != channels)) {
    throw Damage("its {} has {} values for {} channel(s)", key, values.size(), channels);
  }
}

void set_crop(const Json& object, ModelCard& card) {
  const double asked = field(object, "crop_pct", 0.875);
  const double crop = std::clamp(asked, 0.1, 1.0);
  const Shape& image = card.transform.image;
  card.transform.short_side = static_cast<int>(std::max(image.h, image.w) / crop);
  if (crop != asked) {
    card.unfollowed = fmt::format("a crop_pct of {}", asked);
  }
}

std::string timm_architecture(std::string name) {
  name.resize(std::min(name.find('.'), name.size()));
  // timm once named plain ResNets after who trained them.
  for (const std::string_view trainer : {"tv_", "ssl_", "swsl_", "gluon_"}) {
    name.erase(0, name.starts_with(trainer) ? trainer.size() : 0);
  }
  return name.ends_with("_v1b") ? name.substr(0, name.size() - 4) : name;
}

// Whether an argument of timm's create_model leaves a trained network's outputs as they are.
bool is_harmless(const std::string& key, const Json& value) {
  static const std::vector<std::string> kIdle = split(
      "in_chans num_classes img_size drop_rate drop_path_rate drop_block_rate drop_connect_rate "
      "zero_init_last bn_momentum head_init_scale ls_init_value pretrained scriptable exportable "
      "no_jit",
      " ");
  if (key == "global_pool") {  // a model without pooling has no classifier either
    return value.is_null() || value == "avg" || value == "fast" || value == "fastavg" ||
           value == "";
  }
  return value.is_null() || std::ranges::count(kIdle, key) > 0 ||
         (key == "output_stride" && value == 32);
}

void read_timm_preprocessing(const Json& own, const Json& arguments, ModelCard& card) {
  const Json size = field(own, "input_size", Json{3, kUsualSize, kUsualSize});
  if (!size.is_array() || size.size() != 3) {
    throw Damage("its input_size is not channels, height and width");
  }
  Shape& image = card.transform.image;
  image.c =
      count_field(field(arguments, "in_chans", size[0]), "in_chans or input_size", kMostChannels);
  image.h = count_field(size[1], "input_size", kLargestSide);
  image.w = count_field(size[2], "input_size", kLargestSide);
  set_crop(own, card);
  if (const auto mode = field<std::string>(own, "crop_mode", "center"); mode != "center") {
    card.unfollowed = "the crop_mode " + printable(mode);
  }
  if (image.h != image.w) {
    card.unfollowed = "an input_size that is not square";
  }
  card.transform.interpolation =
      interpolation_called(field<std::string>(own, "interpolation", "bicubic"));
  set_normalisation(own, "mean", card.normalisation.mean, image.c);
  set_normalisation(own, "std", card.normalisation.std, image.c);
  card.assumed = false;
}

// Older files have all fields at the top.
void read_timm(const Json& top, ForeignConfig& config) {
  const Json& own = has(top, "pretrained_cfg") ? top["pretrained_cfg"] : top;
  const Json arguments = field(top, "model_args", Json::object());
  if (!own.is_object() || !arguments.is_object()) {
    throw Damage("its pretrained_cfg or model_args is no object");
  }
  config.architecture = timm_architecture(field<std::string>(top, "architecture", ""));
  for (const auto& [key, value] : arguments.items()) {
    if (!is_harmless(key, value)) {
      config.departure = "the model_args " + quoted_field(arguments, key);
    }
  }
  if (has(top, "global_pool") && !is_harmless("global_pool", top["global_pool"])) {
    config.departure = "the " + quoted_field(top, "global_pool");
  }
  for (const Json* place : {&own, &top, &arguments}) {
    if (has(*place, "num_classes")) {
      config.classes = count_field((*place)["num_classes"], "num_classes", kMostClasses);
    }
  }
  for (const Json* place : {&top, &own}) {
    read_labels(*place, "label_names", config);
    read_labels(*place, "labels", config);
    if (has(*place, "label_offset")) {
      config.label_offset = count_field((*place)["label_offset"], "label_offset", kMostClasses);
    }
  }
  if (&own != &top || has(own, "input_size") || has(own, "mean") || has(own, "crop_pct")) {
    read_timm_preprocessing(own, arguments, config.card);
  }
}

void read_transformers(const Json& top, ForeignConfig& config) {
  read_labels(top, "id2label", config);
  if (std::ranges::all_of(config.labels, [](const auto& label) {
        return label.second == fmt::format("LABEL_{}", label.first);
      })) {
    config.labels.clear();  // transformers made them up
  }
  if (top["model_type"] != "resnet") {
    config.architecture = field<std::string>(top, "model_type", "") + " of transformers";
    return;
  }
  const bool is_basic = field<std::string>(top, "layer_type", "bottleneck") == "basic";
  Json usual = {{"hidden_act", "relu"},
                {"downsample_in_first_stage", false},
                {"embedding_size", 64},
                {"hidden_sizes", is_basic ? Json{64, 128, 256, 512} : Json{256, 512, 1024, 2048}}};
  if (!is_basic) {
    usual["downsample_in_bottleneck"] = false;
  }
  if (has(top, "depths")) {
    const std::map<Json, const char*> names = {{{2, 2, 2, 2}, is_basic ? "resnet18" : ""},
                                               {{3, 4, 6, 3}, is_basic ? "resnet34" : "resnet50"},
                                               {{3, 4, 23, 3}, is_basic ? "" : "resnet101"},
                                               {{3, 8, 36, 3}, is_basic ? "" : "resnet152"}};
    config.architecture = names.contains(top["depths"]) ? names.at(top["depths"]) : "";
    config.departure = config.architecture.empty() ? "the " + quoted_field(top, "depths") : "";
  }
  for (const auto& [key, value] : usual.items()) {
    if (has(top, key) && top[key] != value) {
      config.departure = "the " + quoted_field(top, key);
    }
  }
}

// ResNets share ConvNeXt's processor, which crops small images and squeezes large ones.
void read_preprocessor(const Json& own, ModelCard& card) {
  constexpr int kSqueezedFrom = 384;
  constexpr int kBilinear = 2;  // as Pillow numbers them
  constexpr int kBicubic = 3;
  const Json size = field(own, "size", Json(kSqueezedFrom));
  const Json side =
      size.is_object() ? field(size, "shortest_edge", field(size, "height", Json())) : size;
  Transform& transform = card.transform;
  transform.image.h = transform.image.w = count_field(side, "size", kLargestSide);
  transform.short_side = 0;
  if (transform.image.h < kSqueezedFrom) {
    set_crop(own, card);
  }
  const Json resample = field(own, "resample", Json(kBicubic));
  if (resample != kBilinear && resample != kBicubic) {
    throw Damage("it has the {}, and Convoy has 2 and 3", quoted_field(own, "resample"));
  }
  transform.interpolation = resample == kBicubic ? Interpolation::bicubic : Interpolation::bilinear;
  if (size.is_object() && !has(size, "shortest_edge")) {
    card.unfollowed = "the " + quoted_field(own, "size");
  }
  if (!field(own, "do_resize", true)) {
    card.unfollowed = "the " + quoted_field(own, "do_resize");
  }
  for (const char* key : {"feature_extractor_type", "image_processor_type"}) {
    if (!field<std::string>(own, key, "ConvNext").starts_with("ConvNext")) {
      card.unfollowed = "the " + quoted_field(own, key);
    }
  }
  auto& [mean, std] = card.normalisation;
  const bool normalises = field(own, "do_normalize", true);
  mean = {normalises ? 0.5 : 0};
  std = {normalises ? 0.5 : 1};
  if (normalises) {
    set_normalisation(own, "image_mean", mean, transform.image.c);
    set_normalisation(own, "image_std", std, transform.image.c);
  }
  const double white =
      255 * (field(own, "do_rescale", true) ? field(own, "rescale_factor", 1 / 255.0) : 1);
  if (white <= 0) {
    throw Damage("its rescale_factor is not above 0");
  }
  for (Numbers* values : {&mean, &std}) {
    std::ranges::for_each(*values, [&](double& value) { value /= white; });
  }
  card.assumed = false;
}

}  // namespace

ForeignConfig ForeignConfig::parse(const std::string& config, const std::string& preprocessor) {
  ForeignConfig result;
  const Json top = object_in(config, "config.json");
  const bool names_one = has(top, "architecture") && top["architecture"].is_string();
  if (names_one || has(top, "pretrained_cfg") || has(top, "input_size")) {
    read_timm(top, result);
  } else if (has(top, "model_type") &&
             (top["model_type"] == "resnet" || has(top, "transformers_version"))) {
    read_transformers(top, result);
    result.card.transform.image.c =
        count_field(field(top, "num_channels", Json(3)), "num_channels", kMostChannels);
  }
  if (result.card.assumed) {
    if (const Json own = object_in(preprocessor, "preprocessor_config.json"); own.is_object()) {
      read_preprocessor(own, result.card);
    }
  }
  return result;
}

std::vector<std::string> ForeignConfig::class_names(int outputs) const {
  if (classes && *classes != outputs) {
    throw Damage("its num_classes is {}, and the classifier has {} outputs{}", *classes, outputs,
                 label_offset > 0 ? " after the label_offset" : "");
  }
  if (labels.empty()) {
    return {};
  }
  // Only a count that the file states leaves room for outputs without names at the end.
  if (const int last = labels.rbegin()->first;
      last >= outputs || (last + 1 < outputs && !classes)) {
    throw Damage("its {} are for {} outputs, and the classifier has {}", labels_field,
                 std::int64_t{last} + 1, outputs);
  }
  std::vector<std::string> names(outputs);
  for (int output = 0; output < outputs; ++output) {
    names[output] = labels.contains(output) ? labels.at(output) : std::to_string(output);
  }
  return names;
}

}  // namespace convoy
