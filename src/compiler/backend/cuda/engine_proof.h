// Finds the fastest engine that computes a convolution right.
#pragma once

#include "compiler/backend/cuda/engine_search.h"

namespace convoy::cuda {

// A winner's whole output is compared with that of another engine, and some elements with the exact
// sums, which also say who is wrong where the two differ.
Decision decide_engine(EngineSearch& search);

// "element 7 is 2, and should be 3", if the output's element is not near the exact one.
std::optional<std::string> judge_element(const Testbed& testbed, std::int64_t index, double exact);

}  // namespace convoy::cuda
