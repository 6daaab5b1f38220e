// Opening the data and the weights that a request names. All ranks call these together.
#pragma once

#include "base/privacy.h"
#include "data/shards/block_order.h"
#include "data/shards/dataset.h"
#include "run/setup/data_cache.h"
#include "run/setup/session.h"
#include "run/spec/option.h"
#include "run/weights/weights_file.h"

namespace convoy {

// Each folder may be empty.
struct DataPlaces {
  Path cache;
  Path packed;  // where a run that goes on knows its source to be packed; rank 0's counts
  CacheReading reading;
  std::optional<int> fold;
};

struct OpenData {
  std::unique_ptr<Dataset> dataset;
  Path given;
  Path cached;  // empty if it was given as shards

  void narrow(Audience& audience) const;
  // The source and the shards.
  std::vector<Path> files() const;
};

// It packs a source that is not shards yet. Rank 0 reads the manifest for all.
OpenData open_data(const Session& session, const Option<Path>& folder, const DataPlaces& places,
                   Dataset::Splits wanted);

// Has each node's leader copy the shards with these training samples, or else all, into `place`.
void stage_data(const Session& session, const Dataset& data, const Path& place,
                std::vector<BlockOrder::Run> runs);
// For data that is not read in blocks. Small data is checked whole, each rank taking a part.
void check_data(const Session& session, const Dataset& data);

// Rank 0 reads the file, after fetching it if it is on the hub. `model` need not be given.
WeightsFile load_weights(const Session& session, const Option<Path>& file,
                         const Option<std::string>& model);
// Likewise, where `name` is on the hub unless it leads to a file from `folder`.
WeightsFile load_weights(const Session& session, Path path, const std::string& name,
                         const Path& folder, const Option<std::string>& model);

}  // namespace convoy
