// Trades arithmetic for memory: a block's activations are made again when backward reaches it.
#pragma once

#include "compiler/plan/program.h"

namespace convoy {

// The instructions from `backward` on are the backward pass of those in [begin, end). This repeats
// before them what they need of that forward pass. Norms' statistics, dropout's masks and
// the block's input are kept, so the same kernels see the same values and give the same bits.
void recompute_for(Program& program, std::size_t backward, std::size_t begin, std::size_t end);

}  // namespace convoy
