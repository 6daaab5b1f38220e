// Small pictures of samples, for people.
#pragma once

#include "data/shards/transform.h"
#include "run/metrics/diagnosis.h"

namespace convoy {

// Gives each its sample's name, and a PNG of what the network saw.
void illustrate(std::span<Mistake> mistakes, const Split& split, const Transform& transform);

}  // namespace convoy
