// Forms the world that the launcher promised.
#pragma once

#include <memory>

#include "comm/world.h"
#include "launch/identity.h"

namespace convoy {

// Where no world can be formed, every rank throws the same error, and cannot tell the others.
std::unique_ptr<World> join_world(const Identity& identity);

}  // namespace convoy
