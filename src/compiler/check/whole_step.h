// Checks of a back end that go beyond single operations. Each returns what is wrong, if anything.
// All ranks call them together.
#pragma once

#include <optional>
#include <string>

#include "compiler/plan/state_layout.h"
#include "compiler/runtime/backend.h"

namespace convoy {

// Sums values whose total is known exactly, on the communication lane.
std::optional<std::string> check_all_reduce(Backend& backend, int rank, int ranks);

// Trains a small ResNet twice under a changing learning rate, replayed and launched eagerly. The
// weights must agree bit for bit, so the back end must be deterministic.
std::optional<std::string> check_replay(Backend& backend, Precision precision, int ranks);

}  // namespace convoy
