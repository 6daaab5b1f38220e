#include "run/train/validation.h"

#include "run/train/diagnosis.h"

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

}  // namespace

std::optional<Validation> validate(Engine& engine, const Graph& network, const Dataset& data,
                                   const TrainConfig& config, int workers, World& world,
                                   std::int64_t step, std::int64_t epoch,
                                   const std::function<bool()>& gives_up) {
  world.activity().enter(Phase::evaluating);
  share_running_statistics(engine, world);

  const Split& split = *data.val();
  const Transform& transform = config.transforms.evaluation;
  const Sampler sampler = Sampler::evaluation(
      split.size(), Share::of(config.step.global_batch, world.rank(), world.size()));
  BatchSource batches(engine, data, split, transform, sampler, sampler.steps(), workers);
  Predictions predictions(split);
  const auto take = [&](const ScoredBatch& batch) { predictions.take(engine, network, batch); };
  const EvalRecord record{
      step, epoch, evaluate_all(engine, batches, world, {.after = take, .gives_up = gives_up}),
      data.val_is_test()};
  if (record.totals.samples < static_cast<double>(split.size())) {
    return std::nullopt;
  }
  predictions.gather(world);
  return Validation{record,
                    world.is_root() ? predictions.diagnose(record, transform) : Diagnosis{}};
}

}  // namespace convoy
