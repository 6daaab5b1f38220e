#include "run/train/validation.h"

#include "base/text.h"
#include "run/train/thumbnails.h"

namespace convoy {
namespace {

// Each rank has its own. As with DDP, rank 0's are the model's.
void share_running_statistics(Engine& engine, World& world) {
  for (const Tensor& running : {engine.layout().running, engine.layout().average_running}) {
    std::vector<std::byte> statistics = engine.state().read_bytes(running);
    world.broadcast(statistics);
    engine.state().write_bytes(running, statistics);
  }
}

// On a large dataset these cost under a hundredth of an epoch.
std::int64_t training_samples_to_score(const Dataset& data) {
  const std::int64_t all = data.train().size();
  return std::min({all, data.val()->size(), std::clamp<std::int64_t>(all / 100, 512, 4096)});
}

std::vector<Metric> wanted_metrics(const TrainConfig& config) {
  std::vector<Metric> all = {*config.best_by};
  std::ranges::transform(config.goals, std::back_inserter(all), &Goal::metric);
  return all;
}

}  // namespace

Validation::Validation(Engine& engine, const Graph& network, const Dataset& data,
                       const TrainConfig& config, int workers, World& world)
    : engine_(engine),
      data_(data),
      config_(config),
      workers_(workers),
      world_(world),
      ensemble_({{&engine, &network, config.step.objective.scale}}, data.header().task,
                config.mirrors),
      table_{data.header().task, data.classes(), data.classes(), config.fold.value_or(-1)} {}

std::optional<Assessment> Validation::score(const Split& split, const Sampler& sampler,
                                            std::int64_t samples,
                                            const std::function<bool()>& gives_up) {
  const bool tabulates = config_.fold && &split == data_.val();
  BatchSource batches(engine_, data_, split, config_.transforms.evaluation, sampler,
                      sampler.steps(), workers_, {.in_runs = config_.sampling.blocks != nullptr});
  Scorer scorer(config_.step.objective, data_.classes(), samples, wanted_metrics(config_));
  std::vector<float> targets;
  const auto take = [&](const EvaluatedBatch& batch) {
    std::string rows;
    for (std::size_t i = 0; i < batch.samples.size(); ++i) {
      const Truth truth = truth_of(split, batch.samples[i], targets);
      scorer.add(batch.samples[i], batch.logits(i), truth);
      rows += tabulates ? table_.row(split.name_of(batch.samples[i]), truth, batch.logits(i)) : "";
    }
    if (tabulates) {
      rows_.append_text(rows);
    }
  };
  evaluate_all(ensemble_, std::array{&batches}, world_.activity(), take, gives_up);
  return scorer.finish(world_);
}

bool Validation::run(std::int64_t step, std::int64_t epoch, const std::function<bool()>& gives_up) {
  const Stopwatch watch;
  world_.activity().enter(Phase::evaluating);
  share_running_statistics(engine_, world_);
  const Split& split = *data_.val();
  const Share share = Share::of(config_.step.global_batch, world_.rank(), world_.size());
  std::optional<Assessment> held_out =
      score(split, Sampler::evaluation(split.size(), share), split.size(), gives_up);
  const std::int64_t some = training_samples_to_score(data_);
  const std::optional<Assessment> seen =
      held_out ? score(data_.train(),
                       Sampler::spot_check(data_.train().size(), share, some,
                                           config_.sampling.blocks != nullptr),
                       some, gives_up)
               : std::nullopt;
  if (!held_out || !seen) {
    return false;
  }
  record = {step, epoch, held_out->scores, seen->scores, data_.val_is_test()};
  record.seconds = watch.seconds();
  diagnosis = std::move(held_out->diagnosis);
  diagnosis.step = step;
  diagnosis.epoch = epoch;
  if (world_.is_root()) {
    illustrate(diagnosis.mistakes, split, config_.transforms.evaluation);
  }
  return true;
}

void Validation::write_predictions(const Path& path, const std::function<void()>& guard) const {
  std::optional<PendingFile> pending;
  std::optional<File> file;
  if (world_.is_root()) {
    file.emplace(File::create(pending.emplace(path).temporary())).write(table_.header());
  }
  for (std::uint64_t offset = 0; offset < rows_.size();) {
    const std::string rows = join(world_.gather(rows_.read_text(offset)), "");
    if (file) {
      file->write(rows);
    }
  }
  if (pending) {
    guard();
    pending->publish();
  }
}

}  // namespace convoy
