// Opening the data and the weights that a request names. All ranks call these together.
#pragma once

#include "data/shards/dataset.h"
#include "run/setup/session.h"
#include "run/spec/option.h"
#include "run/weights/weights_file.h"

namespace convoy {

// Each folder may be empty.
struct DataPlaces {
  Path cache;
  Path staging;
};

// It packs a source that is not shards yet, and stages the shards.
std::unique_ptr<Dataset> open_data(const Session& session, const Option<Path>& folder,
                                   const DataPlaces& places, Dataset::Splits wanted);

// Rank 0 reads the file.
WeightsFile load_weights(World& world, const Option<Path>& file);

}  // namespace convoy
