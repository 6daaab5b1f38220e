// What a run learns of the launch that it is in.
#pragma once

#include "run/setup/device.h"
#include "run/setup/session.h"
#include "run/spec/train_spec.h"
#include "run/train/train_config.h"

namespace convoy {

// All ranks call it together.
RankConfig rank_config(const Session& session, const Device& device, const TrainSpec& spec);

// For config.toml, which gives the global batch alone, and nothing that holds for one launch only.
TrainSpec as_repeatable(TrainSpec spec, const Device& device);

// The trainer fills in the rest.
JobRecord describe_job(const Session& session, const TrainSpec& spec);

}  // namespace convoy
