// Carves a validation split and folds from the training samples, with each group on one side.
#pragma once

#include "data/pack/class_table.h"

namespace convoy {

struct GroupedSample {
  std::int32_t label = 0;
  std::int32_t group = 0;  // below the number of samples
};

inline constexpr std::int8_t kCarved = -1;

// Returns each sample's fold, which is 0 if there are none, or kCarved. The strata are the classes,
// the tags, or quantiles of the targets.
std::vector<std::int8_t> split_by_strata(std::span<const GroupedSample> samples,
                                         const ClassTable& table, const PackOptions& options,
                                         const PackListener& listener);

}  // namespace convoy
