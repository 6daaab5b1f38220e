#include "run/api/export.h"

#include "base/overwriting.h"
#include "compiler/graph/parameters.h"
#include "compiler/model/spelled_out.h"
#include "run/setup/inputs.h"
#include "run/setup/trained_model.h"

namespace convoy {
namespace {

constexpr const char* kLayersKey = "layers";

bool is_export(const Path& path) try {
  return read_metadata(path).contains(kLayersKey);
} catch (const InputError&) {
  return false;
}

WeightsFile untrained(const ExportSpec& spec) {
  WeightsFile file{.card = ModelCard::imagenet(*spec.channels)};
  file.card.model = ModelSpec::named(*spec.name);
  Shape image = file.card.transform.image;
  if (spec.image_size.given()) {
    image = {1, spec.image_size->height, spec.image_size->width, image.c};
    file.card.transform = {image};
  }
  file.tensors = initial_weights(build_network(file.model(), image, *spec.num_classes), 0);
  for (int i = 0; i < *spec.num_classes; ++i) {
    file.card.classes.push_back(std::to_string(i));
  }
  return file;
}

// With the count of batches that the file has for each norm.
NamedTensors state_dict_of(const TrainedModel& model) {
  const NamedTensors& given = model.weights.tensors;
  NamedTensors tensors;
  for (const Parameter& parameter : parameters_of(model.network)) {
    add_to_state_dict(parameter, given.at(parameter.name).converted(DType::f32), 0, tensors);
  }
  for (auto& [name, tensor] : tensors) {
    if (const auto own = given.find(name);
        tensor.type == DType::i64 && own != given.end() && own->second.dims.empty()) {
      tensor = own->second.converted(DType::i64);
    }
  }
  return tensors;
}

}  // namespace

void export_weights(const Session& session, const ExportSpec& spec) {
  constexpr const char* kRemedy = "give another file";
  if (session.world().size() > 1) {
    throw InputError("export is for one rank; start it without a launcher");
  }
  const bool is_trained = spec.weights.given();
  if (is_trained ? spec.channels.given() || spec.num_classes.given() : !spec.name.given()) {
    throw InputError("give --weights, or else --model with any --channels and --num-classes");
  }
  WeightsFile file = is_trained ? load_weights(session, spec.weights, spec.name) : untrained(spec);
  TrainedModelOptions options(nullptr);
  if (is_trained && spec.image_size.given()) {
    options.image_size = *spec.image_size;
  }
  const Shape any_size{1, 0, 0, file.card.transform.image.c};
  const TrainedModel model(std::move(file), options, any_size);

  ModelCard card = model.weights.card;
  card.classes = model.classes;
  Metadata metadata = card.as_metadata();
  metadata[kLayersKey] = spelled_out(model.network);
  const Path target = claim_for_writing(spec.file, {&model.weights.path, 1}, is_export, kRemedy);
  Audience audience(target);
  if (is_trained) {
    audience.narrow_to(model.weights.path);
  }
  const PrivateWriting privately(audience);
  make_writable_folder(std::filesystem::absolute(target).parent_path(), kRemedy);
  write_safetensors(target, list_of(state_dict_of(model)), metadata);
}

}  // namespace convoy
