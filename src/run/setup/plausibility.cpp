#include "run/setup/plausibility.h"

#include <algorithm>

#include "compiler/graph/parameters.h"
#include "datasets/file_kind.h"
#include "run/report/history.h"
#include "run/spec/effects.h"

namespace convoy {

void require_schedule_within_run(const TrainSpec& spec) {
  const ScheduleOptions& options = spec.schedule;
  const int epochs = *spec.epochs;
  if (*options.warmup_epochs > epochs && is_meant_with(options.warmup_epochs, spec.epochs)) {
    throw InputError(
        "a warm-up of {} epochs would not end in a run of {}; lower --warmup-epochs, or raise "
        "--epochs",
        *options.warmup_epochs, epochs);
  }
  const std::vector<double> milestones = options.milestones.value_or({});
  if (*options.kind == ScheduleKind::step && !milestones.empty() &&
      is_meant_with(options.milestones, spec.epochs) &&
      (std::ranges::min(milestones) >= epochs || std::ranges::max(milestones) > epochs)) {
    throw InputError(
        "a run of {} epochs would not reach the milestone {}; lower --milestones, which are "
        "epochs, or raise --epochs",
        epochs, std::ranges::max(milestones));
  }
}

// Each image would be normalised by itself in training, and by the running statistics afterwards.
void require_batches_for_norms(const TrainConfig& config, const Dataset& data) {
  const StepConfig& step = config.step;
  const int smallest = step.global_batch / step.ranks / step.micro_batches;
  const auto tracks = [](const Parameter& own) {
    return own.role == Role::statistic && !own.frozen;
  };
  if (smallest * (step.sync_norms ? step.ranks : 1) < 2 &&
      std::ranges::any_of(parameters_of(network_for(config, data)), tracks)) {
    throw InputError(
        "batch norm would see a single sample at a time, and learn nothing that holds in "
        "evaluation; raise --batch-size{}{}",
        step.micro_batches > 1 ? ", or lower --accumulate, which divides it" : "",
        step.ranks > 1 ? ", or add --sync-bn" : "");
  }
}

void require_gammas_to_zero(const TrainSpec& spec, const TrainConfig& config, const Dataset& data) {
  if (config.zero_gamma && is_meant_with(spec.model.zero_gamma, spec.model.name) &&
      std::ranges::none_of(parameters_of(network_for(config, data)), &Parameter::ends_branch)) {
    throw InputError(
        "{} has no residual block that ends in a norm, or starts as its shortcut already; leave "
        "out --zero-gamma",
        config.model.name);
  }
}

void require_no_images_in(const Path& out, std::span<const Path> inputs) {
  constexpr int kLookedAt = 500;
  constexpr int kFewImages = 3;  // such as plots
  const auto lies_in_it = [&](const Path& input) {
    return real_path(input).string().starts_with((real_path(out) / "").string());
  };
  if (!is_folder(out) || is_run_folder(out) || std::ranges::any_of(inputs, lies_in_it)) {
    return;
  }
  int images = 0;
  int others = 0;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator at(out, error);
       !error && at != end(at) && images + others < kLookedAt; at.increment(error)) {
    const std::string name = at->path().filename();
    if (is_litter(name)) {
      at.disable_recursion_pending();
    } else if (std::error_code ignored; !at->is_directory(ignored)) {
      ++(has_picture_extension(name) ? images : others);
    }
  }
  if (images > kFewImages && images > 2 * others) {
    throw InputError("--out {} is a folder of images, and no run's; choose another, such as {}",
                     out.string(), (Path("runs") / real_path(out).filename()).string());
  }
}

}  // namespace convoy
