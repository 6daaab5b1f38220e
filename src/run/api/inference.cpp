#include "run/api/inference.h"

#include <deque>

#include "base/agreement.h"
#include "base/text.h"
#include "run/setup/pixel_match.h"
#include "run/setup/weights_named.h"

namespace convoy {
namespace {

void warn_of_seen_fold(std::span<const TrainedModel> models, const std::string& division,
                       const std::string& fold, Logger& logger) {
  const auto has_seen_it = [&](const TrainedModel& model) {
    return model.weights.card.folds_checksum == division && model.weights.card.fold != fold;
  };
  if (const auto first = std::ranges::find_if(models, has_seen_it); first != models.end()) {
    logger.warning(fmt::format(
        "{} was trained on the images of fold {}, so the scores say nothing of new ones; "
        "`convoy report` on the folds' folder gives those that do",
        printable(first->weights.path.string()), fold));
  }
}

}  // namespace

Inference::Inference(const Session& session, const TrainedModelOptions& options,
                     const ResultOptions& results)
    : session_(session), world_(session.world()), options_(options), results_(results) {
  std::vector<std::string> paths;
  together(world_, [&] {
    const std::vector<std::string>& given = *options.weights;
    paths = world_.is_root() ? weights_named(given) : paths;
  });
  for (const std::string& path : convoy::split(shared_text(world_, join(paths, "\n")), "\n")) {
    weights_.push_back(load_weights(session, path, path, "", options.name));
  }
  objective_ = weights_.front().card.objective.value_or(Objective());
}

void Inference::open_split(const Option<Path>& data, const InferenceInputOptions& input,
                           const Path& cache, bool is_labelled) {
  has_truth_ = is_labelled;
  DataPlaces places{.cache = cache, .fold = input.fold.get()};
  together(world_, [&] {
    places.reading = {pixels_for(weights_.front().card, options_).viewing,
                      {"one-class", "many-classes"},
                      *input.skip_bad,
                      objective_.task};
  });
  opened_ = open_data(session_, data, places, Dataset::Splits::all);
  check_data(session_, *opened_.dataset);
  together(world_, [&] {
    choose_split(data, input);
    if (const Task task = split_->header().task; is_labelled && !weights_.front().card.objective) {
      objective_ = {task, {usual_loss(task)}};
    }
    build_models(opened_.dataset->image());
    for (TrainedModel& model : models_) {
      match_pixels(model.weights.card, *split_, options_,
                   world_.is_root() ? world_.logger() : silent_logger());
    }
    if (is_labelled && input.fold.given() && split_ == opened_.dataset->val() && world_.is_root()) {
      warn_of_seen_fold(models_, opened_.dataset->folds_checksum(), input.fold.text(),
                        world_.logger());
    }
    claim_files(opened_.files());
    if (files_) {
      files_->narrow([&](Audience& audience) { opened_.narrow(audience); });
    }
  });
}

void Inference::open_files(std::vector<Path> inputs) {
  together(world_, [&] {
    build_models({});
    claim_files(std::move(inputs));
  });
}

void Inference::choose_split(const Option<Path>& data, const InferenceInputOptions& input) {
  const Dataset& shards = *opened_.dataset;
  const std::string name = input.split.value_or(
      shards.val() == nullptr && shards.find("test") != nullptr ? "test" : "val");
  split_ = shards.find(name);
  if (split_ == nullptr) {
    std::vector<std::string> names;
    std::ranges::transform(shards.splits(), std::back_inserter(names), &Split::name);
    throw InputError("{} has no split '{}'; give {}--split {}", data.text(), name,
                     shards.header().folds > 0 && !input.fold.given() ? "--fold I, or " : "",
                     join(names, " or "));
  }
}

std::string Inference::split_name() const {
  const Dataset& data = *opened_.dataset;
  return split_ == data.val() && data.val_is_test() ? "test" : split_->name();
}

// Files have no one size, and are shown in the weights' channels.
void Inference::build_models(const Shape& stored) {
  models_.reserve(weights_.size());
  for (WeightsFile& file : std::exchange(weights_, {})) {
    const Shape shape = split_ != nullptr ? stored : Shape{1, 0, 0, file.card.transform.image.c};
    add_member(models_.emplace_back(std::move(file), options_, shape));
  }
}

void Inference::add_member(const TrainedModel& model) {
  const Objective own = model.weights.card.objective.value_or(Objective{objective_.task});
  names_ = members_.empty() ? model.classes : names_;
  std::vector<std::int32_t> columns =
      match_classes(names_, model.classes, model.network.classes(), ClassMatching::name);
  if (own.task != objective_.task || columns.size() != model.classes.size()) {
    throw InputError(
        "{} and {} have different {}, so their predictions cannot be averaged; give --weights "
        "models of the same data",
        printable(models_.front().weights.path.string()), printable(model.weights.path.string()),
        own.task != objective_.task ? "tasks" : outputs_of(own.task));
  }
  members_.push_back({nullptr, &model.network, own.scale, std::move(columns)});
}

void Inference::select(std::span<const std::int32_t> outputs) {
  const auto pick = [&]<class T>(std::vector<T>& all) {
    const std::vector<T> before = std::exchange(all, {});
    for (std::size_t i = 0; i < outputs.size() && !before.empty(); ++i) {
      all.push_back(before[outputs[i]]);
    }
  };
  pick(names_);
  pick(objective_.scale.mean);
  pick(objective_.scale.std);
  for (Ensemble::Member& member : members_) {
    pick(member.columns);
  }
}

void Inference::claim_files(std::vector<Path> inputs) {
  if (!world_.is_root()) {
    return;
  }
  for (const TrainedModel& model : models_) {
    std::ranges::copy(model.files(options_), std::back_inserter(inputs));
  }
  files_ = std::make_unique<ResultFiles>(results_, inputs, has_truth_);
  for (const TrainedModel& model : models_) {
    files_->narrow([&](Audience& audience) { audience.narrow_to(model.weights.path); });
  }
}

std::vector<std::string> Inference::weights() const {
  std::vector<std::string> paths(models_.size());
  std::ranges::transform(models_, paths.begin(),
                         [](const TrainedModel& model) { return model.weights.path; });
  return paths;
}

void Inference::start(const DeviceOptions& device, std::optional<int> workers, int batch,
                      std::int64_t samples) {
  const int ranks = world_.size();
  const auto each =
      static_cast<int>(std::min<std::int64_t>(batch, ceil_div<std::int64_t>(samples, ranks)));
  share_ = Share::of(each * ranks, world_.rank(), ranks);
  device_ = std::make_unique<Device>(open_device(session_, device, workers));
  const int slots =
      split_ != nullptr ? device_->backend->traits().steps_in_flight + kBatchesAhead : 1;
  for (std::size_t i = 0; i < models_.size(); ++i) {
    engines_.push_back(
        models_[i].load(world_, *device_, each, samples / share_.global_batch, slots));
    members_[i].engine = engines_.back().get();
  }
  ensemble_ = std::make_unique<Ensemble>(members_, objective_.task, *options_.tta);
  together(world_, [&] {
    if (!files_) {
      return;
    }
    for (const TrainedModel& model : models_) {
      world_.logger().info(model.describe());
    }
    if (models_.size() > 1 || *options_.tta) {
      world_.logger().info(
          fmt::format("mean   of {} model(s){}", models_.size(),
                      *options_.tta ? ", on each image and its mirror image" : ""));
    }
    files_->open({objective_.task, names_,
                  has_truth_ ? split_->header().classes : std::vector<std::string>()},
                 ensemble_->features());
  });
}

void Inference::run_split(const std::function<void(const EvaluatedBatch&)>& own,
                          const UseRows& all) {
  const Sampler sampler = Sampler::evaluation(split_->size(), share_);
  const bool gathers = all || results_.csv.given() || results_.save.given();
  const bool lists = gathers && world_.is_root();
  std::deque<BatchSource> sources;
  std::vector<BatchSource*> pointers(models_.size());
  for (std::size_t i = 0; i < models_.size(); ++i) {
    pointers[i] = &sources.emplace_back(*engines_[i], *opened_.dataset, *split_,
                                        models_[i].weights.card.transform, sampler, sampler.steps(),
                                        device_->workers);
  }
  const ScopedProgress progress(world_.is_root() ? world_.logger() : silent_logger());
  std::int64_t done = 0;
  std::vector<float> targets;
  evaluate_all(*ensemble_, pointers, world_.activity(), [&](const EvaluatedBatch& batch) {
    own(batch);
    ResultRows rows{.outputs = batch.outputs};
    const std::int64_t end = std::min(done + share_.global_batch, split_->size());
    for (std::int64_t sample = std::exchange(done, end); sample < end && lists; ++sample) {
      rows.names.push_back(split_->name_of(sample));
      if (has_truth_) {
        rows.labels.push_back(truth_of(*split_, sample, targets).label);
        rows.targets.insert(rows.targets.end(), targets.begin(), targets.end());
      }
    }
    if (gathers) {
      hand_on(std::move(rows), all);
    }
    progress.show(has_truth_ ? "scoring" : "predicting", done, split_->size());
  });
}

void Inference::hand_on(ResultRows rows, const UseRows& all) {
  rows.outputs.logits = gather_values(world_, rows.outputs.logits);
  if (results_.save.given()) {
    rows.outputs.features = gather_values(world_, rows.outputs.features);
  }
  if (files_ && !rows.names.empty()) {
    files_->append(rows);
    if (all) {
      all(rows);
    }
  }
}

void Inference::finish() {
  together(world_, [&] {
    if (files_) {
      files_->finish();
    }
  });
}

}  // namespace convoy
