#include "run/api/predict.h"

#include <cmath>
#include <numeric>

#include "base/agreement.h"
#include "base/in_order.h"
#include "base/privacy.h"
#include "base/text.h"
#include "base/unicode.h"
#include "data/shards/renderer.h"
#include "datasets/array_images.h"
#include "datasets/survey.h"
#include "run/launch/cores.h"
#include "run/setup/inputs.h"
#include "run/setup/trained_model.h"
#include "run/train/outputs_file.h"

namespace convoy {
namespace {

// A folder stands for the images in and below it.
std::vector<std::string> list_images(const std::vector<std::string>& arguments) {
  std::vector<std::string> paths;
  for (const std::string& argument : arguments) {
    if (!is_folder(argument)) {
      paths.push_back(File::open(argument).path());
      continue;
    }
    const std::size_t before = paths.size();
    for (const std::string& path : Survey(Tree(argument), [] {}).images) {
      paths.push_back(Path(argument) / path);
    }
    if (paths.size() == before) {
      throw InputError("{} holds no images; give image files, or a folder of them", argument);
    }
  }
  return paths;
}

// Where the array's shape does not say which end has the channels, the weights do.
Image read_array_for(const Blob& file, const ModelCard& card) try {
  return read_array_image(file, ImportOptions::Layout::automatic);
} catch (const Ambiguity&) {
  Image image = read_array_image(file, ImportOptions::Layout::nhwc);
  const int channels = card.transform.image.c;
  if ((image.shape.c == channels) == (image.shape.h == channels)) {
    throw Damage("its channels could be first or last");
  }
  return image.shape.c == channels ? image : read_array_image(file, ImportOptions::Layout::nchw);
}

Bytes render_file(const std::string& path, const ModelCard& card) {
  const Blob file(path);
  Bytes pixels(card.transform.bytes());
  try {
    if (is_named_as_array(path)) {
      const std::vector<int>& bands = card.pixels.viewing.bands;
      const Image image = read_array_for(file, card);
      Renderer().render((bands.empty() ? image : pick_bands(image.view(), bands)).view(),
                        card.transform, card.pixels, pixels.data());
    } else {
      Renderer().render(file.read_all(kLargestRecord), card.transform, card.pixels, pixels.data());
    }
  } catch (const Damage& damage) {
    throw InputError("cannot decode {}: {}; mend it, or leave it out", printable(path),
                     damage.what());
  }
  return pixels;
}

std::vector<ClassProbability> top_classes(std::span<const float> logits,
                                          const std::vector<std::string>& classes,
                                          std::int64_t count) {
  std::vector<int> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](int index) { return logits[index]; });
  const auto odds = [&](float logit) { return std::exp(double{logit} - logits[order.front()]); };
  const double total = std::transform_reduce(logits.begin(), logits.end(), 0.0, std::plus{}, odds);
  std::vector<ClassProbability> top;
  for (const int index : std::span(order).first(std::min(count, std::ssize(order)))) {
    top.push_back({classes[index], index, odds(logits[index]) / total});
  }
  return top;
}

// `session` is rank 0's own, as a job of one.
void predict_alone(const Session& session, const PredictSpec& spec, const TrainedModel& model,
                   const std::vector<std::string>& paths,
                   const std::function<void(ImagePrediction)>& take) {
  Path save;
  std::optional<PrivateWriting> privately;
  if (spec.save.given()) {
    std::vector<Path> inputs = model.files(spec.model);
    inputs.insert(inputs.end(), paths.begin(), paths.end());
    save = OutputsFile::claim(*spec.save, inputs);
    Audience audience(save);
    std::ranges::for_each(paths, [&](const Path& image) { audience.narrow_to(image); });
    audience.narrow_to(model.weights.path);
    privately.emplace(audience);
  }
  const Device device = open_device(session, spec.device);
  const auto batch = static_cast<int>(std::min<std::int64_t>(*spec.batch_size, std::ssize(paths)));
  const std::unique_ptr<Engine> engine =
      model.load(session.world(), device, batch, std::ssize(paths) / batch - 1, 1);
  session.observer().info(model.describe());
  std::optional<OutputsFile> saved;
  if (spec.save.given()) {
    OutputsFile::Heading heading{paths, std::vector(paths.size(), kNoLabel), {}, model.classes};
    std::ranges::transform(paths, heading.names.begin(), as_utf8);
    saved.emplace(save, heading, *engine, model.network);
  }
  const HostBatch& slot = engine->batches().front();
  std::ranges::fill(slot.labels, kNoLabel);
  std::size_t done = 0;
  int filled = 0;
  InOrder<Bytes> images(count_cpus(), [&](const Bytes& pixels) {
    std::ranges::copy(pixels, &slot.images[filled * pixels.size()]);
    slot.picks[filled] = {.row = filled};
    ++filled;
    if (filled < batch && done + filled < paths.size()) {
      return;
    }
    engine->evaluate(0);
    engine->collect(0);
    const Outputs outputs = Outputs::of(*engine, model.network, 0, std::exchange(filled, 0));
    for (std::span rest = outputs.logits; !rest.empty();
         rest = rest.subspan(model.classes.size())) {
      take(
          {paths[done++], top_classes(rest.first(model.classes.size()), model.classes, *spec.top)});
    }
    if (saved) {
      saved->append(outputs);
    }
  });
  for (const std::string& path : paths) {
    images.add([&] { return render_file(path, model.weights.card); });
  }
  images.finish();
  if (saved) {
    saved->finish();
  }
}

}  // namespace

void predict(const Session& session, const PredictSpec& spec,
             const std::function<void(ImagePrediction)>& take) {
  World& world = session.world();
  WeightsFile weights = load_weights(session, spec.model.weights, spec.model.name);
  std::unique_ptr<TrainedModel> model;
  std::vector<std::string> paths;
  together(world, [&] {
    paths = list_images(spec.images);
    const Shape any_size{1, 0, 0, weights.card.transform.image.c};
    model = std::make_unique<TrainedModel>(std::move(weights), spec.model, any_size);
  });
  together(world, [&] {
    if (world.is_root() && !paths.empty()) {
      predict_alone(Session(session.observer(), session.environment()), spec, *model, paths, take);
    }
  });
}

std::vector<ImagePrediction> predict(const Session& session, const PredictSpec& spec) {
  std::vector<ImagePrediction> all;
  predict(session, spec, [&](ImagePrediction prediction) { all.push_back(std::move(prediction)); });
  return all;
}

}  // namespace convoy
