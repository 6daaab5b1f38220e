#include "run/api/predict.h"

#include <algorithm>
#include <numeric>

#include "base/agreement.h"
#include "run/api/file_prediction.h"

namespace convoy {
namespace {

std::vector<PredictedOutput> top_outputs(Task task, std::span<const double> logits,
                                         const std::vector<std::string>& names,
                                         std::int64_t count) {
  std::vector<int> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  if (task != Task::regression) {
    const std::int64_t tags =
        task == Task::classes ? 0
                              : std::ranges::count_if(logits, [](double own) { return own > 0; });
    count = std::min(std::max(count, tags), std::ssize(order));
    std::ranges::partial_sort(order, order.begin() + count, {},
                              [&](int index) { return std::pair(-logits[index], index); });
    order.resize(count);
  }
  const std::vector<double> values = values_of(task, logits);
  std::vector<PredictedOutput> top(order.size());
  std::ranges::transform(order, top.begin(), [&](int index) {
    return PredictedOutput{names[index], index, values[index]};
  });
  return top;
}

// Whether the places are one folder of shards.
bool are_shards(std::span<const std::string> places, const InferenceInputOptions& input) {
  const auto holds_shards = [](const std::string& place) {
    return is_folder(place) && path_exists(Path(place) / ShardName{"train"}.file_name());
  };
  const bool any = std::ranges::any_of(places, holds_shards);
  if (any && places.size() > 1) {
    throw InputError("shards cannot be mixed with other images; give the folder of shards alone");
  }
  for (const OptionBase* option :
       std::initializer_list<const OptionBase*>{&input.split, &input.fold}) {
    if (!any && option->setting().origin == Origin::command_line) {
      throw InputError("--{} is for shards, and these are image files; leave it out",
                       option->key());
    }
  }
  return any;
}

}  // namespace

void predict(const Session& session, const PredictSpec& spec,
             const std::function<void(ImagePrediction)>& take) {
  World& world = session.world();
  std::vector<std::string> places = spec.images;
  bool from_shards = false;
  together(world, [&] {
    const Option<Path>& data = spec.input.data;
    if (places.empty() ? !data.given() : data.setting().origin == Origin::command_line) {
      throw InputError(
          "{}; for example: convoy predict --weights runs/first/best.safetensors photo.jpg",
          places.empty() ? "IMAGE... is missing" : "give images or --data, and not both");
    }
    places = places.empty() ? std::vector{data.text()} : places;
    from_shards = world.is_root() && are_shards(places, spec.input);
  });
  world.broadcast(std::as_writable_bytes(std::span(&from_shards, 1)));
  Inference inference(session, spec.model, spec.results);
  const auto tell = [&](const ResultRows& rows) {
    const Task task = inference.objective().task;
    for (std::size_t row = 0; row < rows.names.size(); ++row) {
      take({rows.names[row], task,
            top_outputs(task, rows.logits(row), inference.names(), *spec.top),
            inference.weights()});
    }
  };
  const Inference::UseRows use = take ? tell : Inference::UseRows();
  if (from_shards) {
    Option<Path> folder = spec.input.data;
    folder = Path(places.front());
    inference.open_split(folder, spec.input, "", false);
    if (world.is_root()) {
      world.logger().info(fmt::format("data   the split {}", inference.split_name()));
    }
    inference.start(spec.device, spec.input.workers.get(),
                    std::min(*spec.batch_size, kLargestBatch / world.size()),
                    inference.split().size());
    or_abort(world, [&] { inference.run_split([](const EvaluatedBatch& /*own*/) {}, use); });
  } else {
    predict_files(session, spec, places, inference, use);
  }
  inference.finish();
}

std::vector<ImagePrediction> predict(const Session& session, const PredictSpec& spec) {
  std::vector<ImagePrediction> all;
  predict(session, spec, [&](ImagePrediction prediction) { all.push_back(std::move(prediction)); });
  return all;
}

}  // namespace convoy
