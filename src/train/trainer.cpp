#include "train/trainer.h"

#include <algorithm>
#include <cmath>

#include "base/stopwatch.h"
#include "base/text.h"
#include "comm/agreement.h"
#include "model/zoo.h"
#include "plan/verify.h"
#include "train/feed.h"
#include "train/pipeline.h"

namespace convoy {
namespace {

std::int64_t steps_per_epoch(const TrainSettings& settings, const Dataset& data) {
  const std::int64_t samples = data.train().size();
  if (settings.step.global_batch > samples) {
    throw InputError(
        "the global batch of {} is larger than the {} training samples in {}; lower --batch-size "
        "or --global-batch",
        settings.step.global_batch, samples, settings.data.string());
  }
  return samples / settings.step.global_batch;
}

RunLength run_length(const TrainSettings& settings, std::int64_t steps_per_epoch) {
  const std::int64_t steps =
      settings.max_steps.value_or(settings.epochs.value_or(0) * steps_per_epoch);
  return {steps, ceil_div(steps, steps_per_epoch)};
}

std::vector<double> by_channel(const char* option, std::vector<double> given,
                               const std::vector<double>& measured) {
  if (given.size() == 1) {
    given.resize(measured.size(), given.front());
  }
  if (!given.empty() && given.size() != measured.size()) {
    throw InputError("--{} has {} values for images of {} channel(s); give one, or one a channel",
                     option, given.size(), measured.size());
  }
  return given.empty() ? measured : given;
}

Normalisation resolve(const Normalisation& given, const Normalisation& measured) {
  return {by_channel("mean", given.mean, measured.mean),
          by_channel("std", given.std, measured.std)};
}

}  // namespace

Trainer::Trainer(const TrainSettings& settings, const Dataset& data, Backend& backend, World& world)
    : settings_(settings),
      data_(data),
      backend_(backend),
      world_(world),
      share_(Share::of(settings.step.global_batch, world.rank(), world.size())),
      steps_per_epoch_(steps_per_epoch(settings, data)),
      length_(run_length(settings, steps_per_epoch_)),
      horizon_(std::max(length_.steps, settings.epochs.value_or(0) * steps_per_epoch_)),
      normalisation_(resolve(settings.normalisation, data.normalisation())),
      network_(build_model(settings.model, data.image(), static_cast<int>(data.classes().size()))),
      engine_(backend, network_,
              settings.stream_data ? settings.step
                                   : with_resident_data(settings.step, data, network_, backend),
              backend.traits().steps_in_flight + settings.workers + 1),
      guard_(settings.step.scaling) {}

void Trainer::run(const std::string& config) {
  start(config);
  std::optional<EvalRecord> result;
  for (std::int64_t epoch = 1; epoch <= length_.epochs; ++epoch) {
    train_epoch(epoch);
    const Split* val = data_.val();
    if (val != nullptr && (epoch % settings_.eval_every == 0 || epoch == length_.epochs)) {
      result = evaluate(*val, epoch);
      record(*result);
    }
  }
  finish(result);
}

void Trainer::start(const std::string& config) {
  require_same(world_, std::to_string(data_.fingerprint()),
               "read different data; give every node the same shards");
  require_same(
      world_,
      fmt::format("{} {} {} {}", length_.steps, share_.global_batch, settings_.sampling.seed,
                  collective_signature(engine_.training().program())),
      "would not run the same steps; give every rank the same options");
  together(world_, [&] {
    if (world_.is_root()) {
      RunFolder::claim(settings_.out);
      folder_.emplace(settings_.out, config, network_, data_.classes(), normalisation_);
      console_.emplace(length_, settings_.log_every);
      announce();
    }
  });
  engine_.start(initial_weights(network_, settings_.sampling.seed), normalisation_);
  together(world_, [&] { upload_resident_data(data_, engine_); });
}

void Trainer::announce() const {
  const Shape& image = data_.image();
  fmt::print(stderr, "model  {}, {} parameters, {}\n", network_.name(),
             with_commas(count_parameters(network_)), name_of(settings_.step.precision));
  fmt::print(stderr, "data   {} train and {} val images of {}x{}x{}, {} classes{}\n",
             with_commas(data_.train().size()),
             with_commas(data_.val() != nullptr ? data_.val()->size() : 0), image.h, image.w,
             image.c, data_.classes().size(), engine_.holds_dataset() ? ", kept on the GPU" : "");
  fmt::print(stderr, "ranks  {} on {}, {} each, global batch {}\n", world_.size(),
             backend_.traits().description, human_bytes(engine_.device_bytes()),
             share_.global_batch);
}

void Trainer::train_epoch(std::int64_t epoch) {
  const Sampler sampler =
      Sampler::training(data_.train().size(), share_, settings_.sampling, epoch);
  const std::int64_t first = steps_done_;
  const std::int64_t steps = std::min(sampler.steps(), length_.steps - first);
  const auto lr = [&](std::int64_t i) {
    return settings_.schedule.at(first + i, steps_per_epoch_, horizon_);
  };
  Feed feed(engine_, data_, data_.train(), sampler, steps, settings_.workers);
  Stopwatch watch;
  const auto submit = [&](std::int64_t i) { engine_.train(feed.acquire(i), lr(i)); };
  const auto retire = [&](std::int64_t i) {
    const StepState state = engine_.collect(feed.slot_of(i));
    feed.release();
    const double seconds = watch.lap();
    const StepRecord record{.step = ++steps_done_,
                            .epoch = epoch,
                            .loss = state.loss,
                            .lr = lr(i),
                            .seconds = seconds,
                            .images_per_s = share_.global_batch / seconds,
                            .loss_scale = 1 / state.unscale,
                            .skipped = state.skipped != 0};
    if (folder_ && console_) {
      folder_->metrics().write(record);
      console_->show(record);
    }
    guard_.observe(record);
  };
  run_pipelined(steps, engine_.steps_in_flight(), submit, retire);
}

EvalRecord Trainer::evaluate(const Split& split, std::int64_t epoch) {
  // Each rank has its own running statistics. As with DDP, rank 0's are the model's.
  const Tensor& running = engine_.layout().running;
  std::vector<std::byte> statistics = engine_.state().read_bytes(running);
  world_.broadcast(statistics);
  engine_.state().write_bytes(running, statistics);

  const Sampler sampler = Sampler::evaluation(split.size(), share_);
  Feed feed(engine_, data_, split, sampler, sampler.steps(), settings_.workers);
  const auto submit = [&](std::int64_t i) { engine_.evaluate(feed.acquire(i)); };
  const auto retire = [&](std::int64_t i) {
    engine_.collect(feed.slot_of(i));
    feed.release();
  };
  run_pipelined(sampler.steps(), engine_.steps_in_flight(), submit, retire);

  EvalTotals totals = engine_.take_totals();
  world_.sum(&totals, sizeof totals / sizeof(double), DType::f64);
  return {steps_done_, epoch, totals};
}

void Trainer::record(const EvalRecord& result) {
  together(world_, [&] {
    if (!folder_ || !console_) {
      return;
    }
    folder_->metrics().write(result);
    console_->show(result);
    if (std::isfinite(result.loss()) && result.top1() > best_top1_) {
      best_top1_ = result.top1();
      folder_->save_best(engine_.state().read_weights(), steps_done_);
    }
  });
}

// No rank leaves before the weights have their name: under `srun -K` that could end rank 0.
void Trainer::finish(const std::optional<EvalRecord>& result) {
  console_.reset();
  guard_.finish(result ? result->loss() : 0);
  together(world_, [&] {
    if (folder_) {
      folder_->save_last(engine_.state().read_weights(), steps_done_);
      fmt::print("{} steps{}; weights in {}\n", steps_done_, result ? ": " + describe(*result) : "",
                 folder_->last_weights().string());
    }
  });
}

}  // namespace convoy
