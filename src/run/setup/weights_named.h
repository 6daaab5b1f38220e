// The files that --weights stands for.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace convoy {

// A folder of runs stands for the best weights of each.
std::vector<std::string> weights_named(std::span<const std::string> given);

}  // namespace convoy
