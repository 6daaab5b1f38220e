// Proves a placed program safe before it runs.
#pragma once

#include <string>

#include "compiler/plan/program.h"
#include "compiler/plan/state_layout.h"

namespace convoy {

// Throws if a buffer is read before it is written, an operand leaves its buffer, live buffers share
// memory, the lanes race, or communication is still in flight when the program ends.
void verify(const Program& program);

// Throws unless the instructions from `begin` on, which are one backward pass, write the whole
// gradient of each parameter that trains exactly once, and no other.
void verify_gradients(const Program& program, std::size_t begin, const StateLayout& state);

// The program's collectives in order, as text. Ranks whose texts differ would hang.
std::string collective_signature(const Program& program);

}  // namespace convoy
