#include "run/train/resume_point.h"

#include "base/agreement.h"
#include "base/container.h"
#include "base/text.h"
#include "compiler/runtime/host_state.h"
#include "run/weights/adoption.h"

namespace convoy {
namespace {

CheckpointFile read_parent(const Path& parent, Logger& logger) {
  if (!is_folder(parent)) {
    return read_checkpoint_file(parent);
  }
  std::optional<CheckpointFile> file = CheckpointStore(parent).newest(logger);
  if (!file) {
    throw InputError(
        "{} has no checkpoints/step-N.safetensors; give --resume-from a run's folder "
        "or one of its checkpoints{}",
        parent.string(), mount_hint(parent));
  }
  return std::move(*file);
}

}  // namespace

std::optional<ResumePoint> find_resume_point(World& world, RunFolder* folder, const Path& parent) {
  world.activity().enter(Phase::restoring);
  CheckpointFile file;
  bool fork = false;
  together(world, [&] {
    if (folder == nullptr) {
      return;
    }
    if (std::optional<CheckpointFile> own = folder->newest_checkpoint()) {
      file = std::move(*own);
    } else if (!parent.empty()) {
      file = read_parent(parent, world.logger());
      fork = true;
    }
  });
  share_bytes(world, file.bytes);
  std::optional<ResumePoint> point;
  if (!file.bytes.empty()) {
    world.broadcast(std::as_writable_bytes(std::span(&fork, 1)));
    const Path path = shared_text(world, file.path);
    point = {parse_checkpoint(file.bytes, path), path, fork};
  }
  world.activity().enter(Phase::starting);
  return point;
}

ModelSpec ResumePoint::model() const {
  const Metadata& card = checkpoint.description;
  return {card.at("model"), card.contains("model_toml") ? card.at("model_toml") : ""};
}

std::vector<std::string> ResumePoint::classes() const {
  return ModelCard::from_metadata(checkpoint.description).classes;
}

void ResumePoint::match_fork(const Graph& network, const std::vector<std::string>& data,
                             ClassMatching matching) {
  const std::vector<std::string> own = classes();
  const auto outputs = match_classes(data, own, static_cast<int>(own.size()), matching);
  for (NamedTensors* tensors : {&checkpoint.weights, &checkpoint.moments, &checkpoint.averages}) {
    if (own.size() != data.size() || !reorder_classifier(network, outputs, *tensors)) {
      throw InputError(
          "the data's {} classes, such as '{}', cannot be matched with the {} of {}, such as '{}'; "
          "use --init for new classes, or --match-classes position if they are the same",
          data.size(), printable(data.front()), own.size(), path.string(), printable(own.front()));
    }
  }
}

Progress ResumePoint::progress_on(const RunLength& length) const {
  Progress progress = checkpoint.record.progress;
  if (fork) {
    // With another batch or dataset, the fork keeps its place in epochs.
    const std::int64_t step = progress.step * length.steps_per_epoch / progress.steps_per_epoch;
    if (step >= length.steps) {
      throw InputError(
          "{} is at step {}, and the fork would end at step {}; raise --epochs or "
          "--max-steps, which count from the parent's start",
          path.string(), step, length.steps);
    }
    progress = length.beginning();
    progress.step = step;
    progress.evaluated = true;
  } else if (length.steps < progress.step || length.schedule_steps < progress.horizon) {
    throw InputError(
        "{} is at step {} of {}, and --epochs and --max-steps now come to {}; a run can only be "
        "extended, so raise them, or fork it with --resume-from and a new --out",
        path.string(), progress.step, progress.horizon, length.steps);
  }
  progress.horizon = length.schedule_steps;
  return progress;
}

std::vector<std::byte> ResumePoint::state_for(const Engine& engine,
                                              const Platform& platform) const {
  const RunRecord& record = checkpoint.record;
  std::vector<std::byte> bytes = engine.initial_state(checkpoint.weights);
  HostState host(engine.layout(), bytes.data());
  host.set_averages(checkpoint.model());
  if (host.set_moments(checkpoint.moments)) {  // a fork may have another optimizer
    host.step().updates = record.updates;
  }
  if (platform.precision == record.platform.precision) {
    host.step().loss_scale = record.loss_scale;
    host.step().clean_steps = record.clean_steps;
  }
  return bytes;
}

NamedTensors first_weights(const Graph& network, const Dataset& data, const TrainConfig& config,
                           const WeightsFile* init, const World& world) {
  NamedTensors weights = initial_weights(network, config.sampling.seed, config.zero_gamma);
  if (init != nullptr || data.header().task != Task::classes) {
    shrink_classifier(network, weights);
  }
  if (config.step.objective.loss.sums && data.header().task == Task::classes) {
    start_outputs_at_chance(network, weights);
  }
  if (init != nullptr) {
    const std::vector<std::string> lines =
        adopt_weights(*init, network, data.header(), config.class_matching, weights);
    if (world.is_root()) {
      world.logger().info("init   " + join(lines, "\n       "));
    }
  }
  return weights;
}

}  // namespace convoy
