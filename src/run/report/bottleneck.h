// What holds a run back, from where its ranks' time went.
#pragma once

#include <span>

#include "run/report/records.h"

namespace convoy {

// Times add up, and the other figures become means over the time.
void accumulate(RankMetrics& total, const RankMetrics& next);

struct Bottleneck {
  enum class Kind : std::uint8_t { none, loader, network, rank };
  Kind kind = Kind::none;
  std::string sentence;  // with the remedy; empty if nothing was measured
};

// Both are by rank.
Bottleneck find_bottleneck(std::span<const RankMetrics> ranks, std::span<const std::string> hosts);

}  // namespace convoy
