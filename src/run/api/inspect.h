// Describing shards, a weights file or a run.
#pragma once

#include <variant>

#include "base/environment.h"
#include "base/logger.h"
#include "base/safetensors.h"
#include "run/report/history.h"
#include "run/spec/data_specs.h"

namespace convoy {

struct SplitInfo {
  std::string name;
  std::int64_t samples = 0;
  std::size_t bytes = 0;
  std::size_t shards = 0;
  std::vector<std::int64_t> class_counts;  // or of tags
  TargetScale scale;
};

struct ShardsInfo {
  DatasetHeader header;
  std::string images;         // their size, for people
  bool holds_pixels = false;  // or else image files
  Normalisation normalisation;
  std::vector<SplitInfo> splits;
  std::vector<SplitInfo> folds;  // without bytes and shards
};

struct WeightsInfo {
  std::int64_t values = 0;
  Metadata metadata;
};

struct RunInfo {
  History history;
  std::string bottleneck;  // a sentence, or empty
};

// For people.
std::string describe(const ShardsInfo& info);
std::string describe(const RunInfo& info);

using Inspection = std::variant<ShardsInfo, WeightsInfo, RunInfo>;

// With `verify`, the logger hears of each damaged sample, and then it throws. A model on the hub is
// fetched into its cache.
Inspection inspect(const InspectSpec& spec, Logger& logger = silent_logger(),
                   const Environment& environment = Environment::of_process());

}  // namespace convoy
