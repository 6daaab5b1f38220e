// Proves a placed program safe before it runs.
#pragma once

#include <string>

#include "compiler/plan/program.h"

namespace convoy {

// Throws if a buffer is read before it is written, an operand leaves its buffer, live buffers share
// memory, the lanes race, or communication is still in flight when the program ends.
void verify(const Program& program);

// The program's collectives in order, as text. Ranks whose texts differ would hang.
std::string collective_signature(const Program& program);

}  // namespace convoy
