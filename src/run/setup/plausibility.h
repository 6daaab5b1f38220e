// Refuses settings that are valid by themselves, and cannot act as meant on this run or this model.
#pragma once

#include "run/spec/train_spec.h"
#include "run/train/step_choice.h"

namespace convoy {

// These throw an InputError. The first needs the spec to have its epochs.
void require_schedule_within_run(const TrainSpec& spec);
void require_batches_for_norms(const TrainConfig& config, const Dataset& data);
void require_gammas_to_zero(const TrainSpec& spec, const TrainConfig& config, const Dataset& data);

// A new run's --out that has nothing but a set of images is a slip of the keyboard.
void require_no_images_in(const Path& out, std::span<const Path> inputs);

}  // namespace convoy
